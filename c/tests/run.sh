#!/usr/bin/env bash
# Installs the libraries, and tests them from outside the checkout on the emulated device.
# $CUDA12 and $CUDA13 are toolkits, each with include/ and lib/. It needs CMake, pkg-config and a C++ compiler.
set -euo pipefail
tests=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PATH=$work/prefix/bin:$PATH PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig ATRIUM_SOCKET=$work/socket ATRIUM_DEVICE=emulated
strict=(-std=c++17 -Wall -Wextra -Werror -g)
refused() { ! atrium exec -- "${@:2}" 2>said && grep -qF "$1" said; }

cmake -S "$tests/.." -B build >/dev/null
cmake --build build --parallel 2 >/dev/null
cmake --install build --prefix prefix >/dev/null

echo "== the examples, by find_package"
cp -r "$tests/../../examples/cpp" examples
cmake -S examples -B examples/build -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
cmake --build examples/build --parallel 2 >/dev/null
diff <(examples/build/lidar examples/crate.obj) - <<-END
	the crate is 4.50 m away
	the crate is 3.50 m away
	the crate is 2.50 m away
END
[[ $(examples/build/lidar absent.obj 2>&1 || echo "exit $?") == *absent.obj*"exit 1" ]]
[[ $(examples/build/share) == $'scores is float32[3] and holds 1 2 3\nthe counter is at 2' ]]
[[ $(examples/build/shapes) == $'flat: 5.0 m\npushed back: 6.0 m\nhidden: inf m\nremoved: inf m' ]]
declared() { grep -oP '^\w[^(]*\b\Katrium_\w+(?=\()' prefix/include/atrium.h | sort; }
called() { nm --undefined-only examples/build/{lidar,share,shapes,scanner} | grep -o 'atrium_\w*' | sort -u; }
diff <(declared) <(called) # the examples use every call
awk '/^(typedef|enum|atrium_status|const|int) / && last !~ /\*\/$/ { print "no comment: " $0; failed = 1 } { last = $0 } END { exit failed }' prefix/include/atrium.h
atrium run examples/rig.yaml --out out
[[ $(printf %.4f "$(od -An -tf4 -j128 -N4 out/scanner/000001.npy)") == 2.5000 ]]
echo '#include <atrium.h>
const char *crash(void *user, atrium_scene *scene, const atrium_shot *shot, atrium_frame *frame) { return *(const char **)user; }
int main(void) { return atrium_sensor_main(&(atrium_sensor_program){.capture = crash}); }' >crash.c
read -ra library < <(pkg-config --cflags --libs atrium)
cc crash.c "${library[@]}" -o examples/crash
sed 's|build/scanner|crash|; /settings/d' examples/rig.yaml >examples/crash.yaml
if atrium run examples/crash.yaml --out crashed 2>said; then exit 1; fi
grep 'segmentation fault' said
sed -i 's/beams/baems/' examples/rig.yaml
if atrium run examples/rig.yaml --out out 2>said; then exit 1; fi
grep 'rig.yaml:.*baems.*beams' said

echo "== the library, by pkg-config and under AddressSanitizer"
cc -std=c99 -Wall -Wextra -Werror -pedantic -fsyntax-only prefix/include/atrium.h
c++ "${strict[@]}" -fsanitize=address "$tests/library.cpp" "${library[@]}" -o library
for name in $(./library); do ./library "$name"; done

for major in 12 13; do
	echo "== CUDA $major"
	toolkit=CUDA$major
	bash "$tests/abi.sh" "$work/prefix" $major "${!toolkit}"
	flags=(-isystem "${!toolkit}/include" -L "${!toolkit}/lib" "-Wl,-rpath,${!toolkit}/lib" "-l:libcudart.so.$major" -pthread)
	[[ $major == 13 ]] || flags+=(-DCUDA_API_PER_THREAD_DEFAULT_STREAM) # so that both sets of names are run
	c++ "${strict[@]}" "$tests/runtime.cpp" "${flags[@]}" -o runtime$major
	bash "$tests/programs.sh" ./runtime$major emulated
done

echo "== CUDA 13, with the program and the runtime under AddressSanitizer"
cmake -S "$tests/.." -B build -DCMAKE_C_FLAGS=-fsanitize=address >/dev/null
cmake --build build --target cudart13 --parallel 2 >/dev/null
c++ "${strict[@]}" -fsanitize=address -isystem "$CUDA13/include" "$tests/runtime.cpp" build/lib/atrium/libcudart.so.13 "-Wl,-rpath,$work/build/lib/atrium" -o sanitized
for name in $(./sanitized); do
	ASAN_OPTIONS=verify_asan_link_order=0 atrium exec --libraries build/lib/atrium -- ./sanitized "$name"
done

echo "== what exec passes on, and what it refuses"
[[ $(echo in | atrium exec -- sh -c 'cat; echo "$0"; exit 7' '--a b' || echo $?) == $'in\n--a b\n7' ]]
[[ $(atrium exec -- sh -c 'kill -TERM $$' || echo $?) == 143 ]]
echo 'char code[] __attribute__((section(".nv_fatbin"))) = "x"; int main(void) {}' | cc -xc - -o static-runtime
refused "nvcc -cudart shared" ./static-runtime
echo 'int cuInit(int); int main(void) { return cuInit(0); }' | cc -xc - -xnone prefix/lib/atrium/libcuda.so.1 -o driver
refused "linked with libcuda.so.1" ./driver
refused "calls the CUDA driver" sh -c ./driver
ATRIUM_DEVICE=cpu refused "needs a GPU" true
echo "the C libraries work"
