// One module's kernels for the emulator. The build script compiles this once for each module, with
// that module's folder on the include path. Two modules may use one name for different things.
#include "simt.cuh"

namespace {
#include <module.cu>
}
