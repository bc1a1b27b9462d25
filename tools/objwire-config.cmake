# find_package(objwire) gives objwire::objwire, and objwire::runtime for the object runtime alone.
if(TARGET objwire::objwire)
  return()
endif()
get_filename_component(_objwire_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(objwire::runtime SHARED IMPORTED)
set_target_properties(objwire::runtime PROPERTIES
  IMPORTED_LOCATION "${_objwire_prefix}/lib/libobjwire-runtime.so"
  INTERFACE_INCLUDE_DIRECTORIES "${_objwire_prefix}/include"
  INTERFACE_COMPILE_FEATURES cxx_std_20)

add_library(objwire::objwire SHARED IMPORTED)
set_target_properties(objwire::objwire PROPERTIES
  IMPORTED_LOCATION "${_objwire_prefix}/lib/libobjwire.so"
  INTERFACE_LINK_LIBRARIES objwire::runtime)
