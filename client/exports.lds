/* What libobjwire.so exports. A program that needs a hidden symbol fails to link. */
{
  global:
    /* Variables and type information that are defined in headers must be one in a process. */
    _ZZN7objwire*; _ZGVZN7objwire*; _ZT[ISV]N7objwire*; _ZN7objwire*_E;
    _ZN7objwire8internal15instance_offset*;

    extern "C++" {
      /* The public API. */
      objwire::[A-Z]*;
      objwire::internal::Stream*;

      /* For objwire's own programs and its Python module. None of it is stable. */
      objwire::access::*;
      objwire::calls::Call::*;
      objwire::calls::Dispatch*;
      objwire::calls::HoldersAt*;
      objwire::calls::IsGone*;
      objwire::calls::Membrane::*;
      objwire::calls::RightsOfCaller*;
      objwire::calls::Route*;
      objwire::calls::SendInternal*;
      objwire::feeds::*;
      objwire::input::*;
      objwire::io::Address::*;
      objwire::io::Cpus::*;
      objwire::io::Descriptor::*;
      objwire::io::Environment::*;
      objwire::io::Log*;
      objwire::io::OpenSslFailure*;
      objwire::io::Scheduler::*;
      objwire::nodes::*;
      objwire::proto::Buffer::*;
      objwire::proto::EncodeDynamic*;
      objwire::session::Session::*;
      objwire::wire::Introduce*;
      objwire::wire::Rights*;
    };
  local: *;
};
