"""Real programs from the package registries, as bitcode. They are kept in target/corpus, and never committed."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

from llvm_tools import ROOT, in_parallel, must, run, tool

CORPUS = ROOT / "target/corpus"
CRATES = {"lua-src": "551.1.1", "libsqlite3-sys": "0.41.0"}
# Clang's output with all the attributes of an optimised build, and no pass run on it.
FRONT_END = ["-Xclang", "-disable-llvm-passes", "-w", "-c", "-emit-llvm"]


def debian_package(name: str) -> Path:
    """Unpacks a package without installing it."""
    folder = CORPUS / name
    if not folder.exists():
        CORPUS.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", name], cwd=CORPUS, check=True, capture_output=True)
        (package,) = CORPUS.glob(f"{name}_*.deb")
        must(["dpkg", "--extract", package, folder])
        package.unlink()
    return folder


def unpacked(name: str, archive: Callable[[], Path], has_top_folder: bool = True) -> Path:
    """The top folder of an archive, which is fetched only once."""
    folder = CORPUS / name
    if not folder.exists():
        partial = CORPUS / f"{name}.partial"
        partial.mkdir(parents=True, exist_ok=True)
        strip = f"--strip-components={int(has_top_folder)}"
        must(["tar", "--extract", "--file", archive(), "--directory", partial, strip])
        partial.rename(folder)
    return folder


def linux_tree() -> Path:
    return unpacked("linux", lambda: next(debian_package("linux-source-6.12").glob("usr/src/linux-source-*.tar.xz")))


def upstream_archive(package: str) -> Path:
    """Debian's patches are not used, so it does no harm if only they fail to arrive."""
    folder = CORPUS / "downloads" / package
    result = run([ROOT / "scripts/debian-source", package, folder])
    archives = [path for path in folder.glob("*.orig.tar.*") if path.suffix in {".gz", ".bz2", ".xz"}]
    if not archives:
        raise SystemExit(f"could not get the source of {package}:\n{result.stderr[-2000:]}")
    return archives[0]


def upstream_tree(package: str, has_top_folder: bool = True) -> Path:
    return unpacked(f"sources/{package}", lambda: upstream_archive(package), has_top_folder)


def lua_tree() -> Path:
    """With its own Makefile."""
    return unpacked("lua-tree", lambda: upstream_archive("lua5.4"))


def llvm_source() -> Path:
    return Path(must([ROOT / "scripts/llvm-source"]).strip())


def crate_source(name: str) -> Path:
    manifest = CORPUS / "crates/Cargo.toml"
    manifest.parent.mkdir(parents=True, exist_ok=True)
    dependencies = "".join(f'{crate} = "={version}"\n' for crate, version in CRATES.items())
    header = '[workspace]\n[package]\nname = "sources"\nedition = "2024"\n[lib]\npath = "none.rs"\n'
    manifest.write_text(f"{header}[dependencies]\n{dependencies}")
    packages = json.loads(must(["cargo", "metadata", "--format-version=1", "--manifest-path", manifest]))["packages"]
    return Path(next(package["manifest_path"] for package in packages if package["name"] == name)).parent


def lua_sources() -> list[Path]:
    return sorted(next(crate_source("lua-src").glob("lua-5.4.*")).glob("*.c"))


def sqlite_source() -> Path:
    return crate_source("libsqlite3-sys") / "sqlite3/sqlite3.c"


def compile_each(name: str, sources: list[Path], *flags: str) -> list[Path]:
    folder = CORPUS / name
    folder.mkdir(parents=True, exist_ok=True)

    def compile_one(source: Path) -> Path:
        output = folder / f"{source.stem}.bc"
        if not output.exists():
            must([tool("clang"), *flags, source, "-o", output])
        return output

    return in_parallel(compile_one, sources)


def link(name: str, modules: list[Path], *flags: str) -> Path:
    output = CORPUS / name
    if not output.exists():
        must([tool("llvm-link"), *flags, *modules, "-o", output])
    return output


def lua_linked() -> Path:
    return link("lua.bc", compile_each("lua-O2", lua_sources(), "-O2", *FRONT_END))


def postgresql_modules() -> list[Path]:
    modules = debian_package("postgresql-15").rglob("*.bc")
    return sorted(path for path in modules if not path.name.endswith(".index.bc"))


def postgresql_linked() -> Path:
    """The server alone: its extensions each define the same entry points."""
    return link("postgresql.bc", [path for path in postgresql_modules() if "/bitcode/postgres/" in str(path)])


def rust_bitcode() -> list[Path]:
    """This crate and its dependencies, as rustc hands them to the backend."""
    target = CORPUS / "rust"
    must(
        [
            "cargo",
            "build",
            "--release",
            "--lib",
            "--manifest-path",
            ROOT / "Cargo.toml",
            "--target-dir",
            target,
            "--target",
            "host-tuple",
        ],
        RUSTFLAGS="--emit=llvm-bc",
    )
    return sorted(target.glob("*/release/deps/*.bc"))


def rust_standard_library() -> list[Path]:
    """The archives hold the bitcode beside the machine code."""
    return sorted(Path(must(["rustc", "--print=target-libdir"]).strip()).glob("*.rlib"))


def device_runtime() -> list[Path]:
    modules = sorted(debian_package("libomp-19-dev").rglob("libomptarget-*.bc"))
    return [path for path in modules if not path.is_symlink()]
