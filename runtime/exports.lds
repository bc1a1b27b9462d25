/* What libobjwire-runtime.so exports: its own names, with their variables and type information. */
{
  global: _ZN7objwire*; _ZNK7objwire*; _ZN[RO]7objwire*; _ZNK[RO]7objwire*; _ZZN*7objwire*;
    _ZGV*N7objwire*; _ZT[HISV]N7objwire*;
  local: *;
};
