#include "tenon/CAPI/Tenon.h"

int main(int argc, char **argv) { return tenonCompileMain(argc, argv); }
