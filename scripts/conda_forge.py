"""Installs packages of conda-forge in a new folder, with the library that pixi is built on.

Usage: conda_forge.py FOLDER PACKAGE...
"""

import asyncio
import sys

from rattler import VirtualPackage, install, solve  # type: ignore[import-not-found]


async def main(folder: str, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
