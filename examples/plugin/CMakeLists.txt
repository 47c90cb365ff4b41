# A project of its own: cmake -S . -B build -DCMAKE_PREFIX_PATH=<where Tenon is installed>
cmake_minimum_required(VERSION 3.25)
project(Plugin LANGUAGES C CXX)

find_package(Tenon REQUIRED COMPONENTS Compiler)

add_executable(plugin main.cpp StagesToLoops.cpp)
target_link_libraries(plugin PRIVATE Tenon::Compiler)
