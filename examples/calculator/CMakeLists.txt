# A project of its own: cmake -S . -B build -DCMAKE_PREFIX_PATH=<where Tenon is installed>
cmake_minimum_required(VERSION 3.25)
project(Calculator LANGUAGES C CXX)

find_package(Tenon REQUIRED COMPONENTS Compiler)

add_executable(calculator calculator.cpp)
target_link_libraries(calculator PRIVATE Tenon::Compiler)

add_executable(square square.c)
target_link_libraries(square PRIVATE Tenon::Tenon)
