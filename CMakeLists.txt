cmake_minimum_required(VERSION 3.20)
project(helios_mv LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(fmt REQUIRED)
find_program(PG_CONFIG pg_config REQUIRED DOC "pg_config of the server to build for")
foreach(directory includedir-server pkglibdir sharedir)
    execute_process(COMMAND ${PG_CONFIG} --${directory} OUTPUT_VARIABLE pg_${directory}
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(helios_mv MODULE ${sources})
set_target_properties(helios_mv PROPERTIES
    PREFIX ""
    CXX_STANDARD 20
    CXX_STANDARD_REQUIRED ON
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(helios_mv PRIVATE include)
target_include_directories(helios_mv SYSTEM PRIVATE ${pg_includedir-server})
target_compile_options(helios_mv PRIVATE -Wall -Wextra -fno-strict-aliasing -fwrapv)
target_link_libraries(helios_mv PRIVATE fmt::fmt-header-only)

# Pure modules do not include the server's headers, and must not be given them.
target_precompile_headers(helios_mv PRIVATE include/helios/pg/postgres.hpp)
set_source_files_properties(src/schedule/cron.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

file(STRINGS helios_mv.control version REGEX "^default_version")
string(REGEX REPLACE ".*'(.*)'" "\\1" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS helios_mv.control)

file(GLOB script_parts CONFIGURE_DEPENDS src/sql/*.sql)
set(script ${PROJECT_BINARY_DIR}/helios_mv--${version}.sql)
add_custom_command(OUTPUT ${script} COMMAND ${CMAKE_COMMAND} -E cat ${script_parts} > ${script}
                   DEPENDS ${script_parts} VERBATIM)
add_custom_target(install_script ALL DEPENDS ${script})

file(GLOB upgrade_scripts CONFIGURE_DEPENDS src/sql/upgrades/*.sql)

install(TARGETS helios_mv DESTINATION ${pg_pkglibdir})
install(FILES helios_mv.control ${script} ${upgrade_scripts} DESTINATION ${pg_sharedir}/extension)
