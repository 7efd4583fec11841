"""Confirm from the kernel's x86 assembly that its hot loops work on whole vectors: python benchmarks/assembly.py"""

import os
import re
import sys
import tempfile

HOT = ("draw_binomials", "_draw_uniforms", "execute")
ARITHMETIC = re.compile(r"\bv?(?:add|sub|mul|div|sqrt|fn?m(?:add|sub)\d+)([ps]d)\b.*|\bvp(?:muludq|mullq|xor)\w*\b.*")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder  # a kernel loaded from the cache has no assembly to show
        import binomia as bn
        from binomia.engine import interpreter
        from binomia.kernels import binomial

        bn.simulate("sir", runs=1)
    print("| Function | Packed instructions | On 512-bit registers | Scalar |\n|---|--:|--:|--:|")
    scalar_loops = 0
    for name in HOT:
        function = getattr(interpreter, name, None) or getattr(binomial, name)
        found = list(ARITHMETIC.finditer(function.inspect_asm(function.signatures[0])))
        scalar, wide = sum(match[1] == "sd" for match in found), sum("zmm" in match[0] for match in found)
        print(f"| {name} | {len(found) - scalar} | {wide} | {scalar} |")
        scalar_loops += not found or scalar > 0.02 * len(found)
    return bool(scalar_loops)


if __name__ == "__main__":
    sys.exit(main())
