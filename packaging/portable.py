"""`make dist`: a wheel and a tarball that need only glibc 2.28, and the source archive.

They are built against conda-forge's sysroot and libraries, which portable/packages.txt lists. What
the tools need of those is carried, unmodified, in lib/stormlog. The preload needs none of it.
"""

from __future__ import annotations

import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

from wheel_backend import ROOT, VERSION, as_published, build_sdist, install_tree, write_wheel

HERE = ROOT / "packaging" / "portable"
FONT = "fonts/DejaVuSans.ttf"
# For an image that has no terminal descriptions of its own.
TERMINALS = "linux screen screen-256color tmux tmux-256color vt100 xterm xterm-256color".split()


@dataclass
class Package:
    name: str
    version: str
    build: str
    licence: str
    files: list[str]
    # As it was downloaded. The installed copy has this machine's paths written into it.
    folder: Path


class Kit:
    """The conda environment."""

    def __init__(self) -> None:
        setup = [f"{ROOT}/scripts/conda-env", "portable", f"{HERE}/packages.txt"]
        made = subprocess.run(setup, stdout=subprocess.PIPE, text=True)
        if made.returncode:
            sys.exit(made.returncode)
        self.prefix = Path(made.stdout.strip())
        self.sysroot = self.prefix / f"{platform.machine()}-conda-linux-gnu" / "sysroot"
        self.packages = []
        for path in sorted(self.prefix.glob("conda-meta/*.json")):
            record = json.loads(path.read_text())
            fields = [record[key] for key in ("name", "version", "build", "license", "files")]
            name, version, build, licence, files = fields
            folder = Path(record["extracted_package_dir"])
            self.packages.append(Package(name, version, build, licence, files, folder))

    def owner(self, file: str) -> Package:
        (package,) = [package for package in self.packages if file in package.files]
        return package

    def make_settings(self) -> list[str]:
        # Without -B and -L, a compiler finds its own system's C library before the sysroot's.
        libc = self.sysroot / "usr" / "lib64"
        libraries = self.prefix / "lib"
        (cupti,) = self.prefix.glob("targets/*/include/cupti_activity.h")
        return [
            f"CPPFLAGS=--sysroot={self.sysroot} -idirafter {self.prefix}/include",
            f"LDFLAGS=-B{libc} -L{libc} -L{libraries} -Wl,-rpath-link,{self.sysroot}/lib64",
            f"CUPTI_INCLUDE={cupti.parent}",
            "CAIRO=yes",
            "NCURSES=yes",
            "LIBDW=yes",
            "TOOL_PARTS=packaging/portable/carried_data.c",
            # An RPATH, unlike a RUNPATH, comes before a job's LD_LIBRARY_PATH.
            "TOOL_LDFLAGS=-s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/stormlog'",
        ]


def needed_by(program: Path) -> list[str]:
    listing = subprocess.check_output(["readelf", "--dynamic", program], text=True)
    return re.findall(r"NEEDED.*\[(.*)\]", listing)


def carry(kit: Kit, tree: Path) -> dict[str, Package]:
    """Copies in what the tools need. Returns where each file came from."""
    origins = {}

    def copy(file: str, name: str) -> Path:
        origins[name] = kit.owner(file)
        source = (kit.prefix / file).resolve().relative_to(kit.prefix.resolve()).as_posix()
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(kit.owner(source).folder / source, tree / name)
        return tree / name

    programs = sorted(tree.glob("bin/*"))
    while programs:
        for library in needed_by(programs.pop()):
            name = f"lib/stormlog/{library}"
            if name not in origins and not (kit.sysroot / "lib64" / library).exists():
                programs.append(copy(f"lib/{library}", name))
    for terminal in TERMINALS:
        entry = f"terminfo/{ord(terminal[0]):x}/{terminal}"
        copy(f"share/{entry}", f"share/stormlog/{entry}")
    copy(FONT, f"share/stormlog/{FONT}")
    shutil.copyfile(HERE / "fonts.conf", tree / "share/stormlog/fonts/fonts.conf")
    return origins


def text_of_gpl_3(kit: Kit) -> Path:
    """The LGPL 3 is a supplement to it, but elfutils' package has only the supplement."""
    title = re.compile(rb"\s*GNU GENERAL PUBLIC LICENSE\s+Version 3")
    for package in kit.packages:
        for path in sorted(package.folder.glob("info/licenses/*")):
            if path.is_file() and title.match(path.read_bytes()):
                return path
    sys.exit("stormlog: no package has the text of the GPL 3, which must go with libdw")


def source_of(package: Package) -> str:
    for name in ("rendered_recipe.yaml", "meta.yaml"):
        recipe = package.folder / "info" / "recipe" / name
        found = recipe.exists() and re.search(r"\burl:[\s-]+(\S+://\S+)", recipe.read_text())
        if found:
            return found[1]
    sys.exit(f"stormlog: {package.folder}: the recipe does not say where its source is")


def write_notices(kit: Kit, tree: Path, origins: dict[str, Package]) -> None:
    folder = tree / "share" / "doc" / "stormlog"
    notices = [(HERE / "NOTICES").read_text()]
    for package in kit.packages:
        files = sorted(name for name, origin in origins.items() if origin is package)
        if not files:
            continue
        notices.append(
            f"{package.name} {package.version}, build {package.build}\n"
            f"  licence: {package.licence}\n  source:  {source_of(package)}\n"
            + "".join(f"  file:    {name}\n" for name in files)
        )
        texts = package.folder / "info" / "licenses"
        if texts.is_dir():
            shutil.copytree(texts, folder / "licences" / package.name)
    shutil.copyfile(text_of_gpl_3(kit), folder / "licences" / "elfutils" / "COPYING")
    (folder / "NOTICES").write_text("\n".join(notices))


def main(build: Path) -> None:
    kit = Kit()
    name = f"stormlog-{VERSION}-linux-{platform.machine()}"
    tree = build / "portable" / name
    output = build / "dist"
    for folder in (tree, output):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    install_tree(tree, build / "portable", *kit.make_settings())
    subprocess.run(["strip", "--strip-debug", tree / "lib" / "libstormlog.so"], check=True)
    write_notices(kit, tree, carry(kit, tree))

    print(write_wheel(tree, "manylinux_2_28", output))
    with tarfile.open(output / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(tree, name, filter=as_published)
    print(output / f"{name}.tar.gz")
    print(output / build_sdist(str(output)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
