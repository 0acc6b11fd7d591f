"""Which files make up each program that mismatches.py builds, and the flags that they need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import corpus

OLD_C = "-std=gnu89 -fcommon"
X11 = ["libx11-dev", "x11proto-dev"]


@dataclass
class Recipe:
    tree: Callable[[], Path]
    # Globs from the top of the tree. They must give the files of one program.
    sources: str
    # The names of the files to leave out, without folder or suffix.
    without: str = ""
    # This file defines Fortran modules that the others use.
    first: str = ""
    # Shell commands that write the generated files.
    prepare: str = ""
    c: str = OLD_C
    fortran: str = ""
    # Debian packages whose headers the program includes.
    headers: Sequence[str] = ()

    def files(self, tree: Path) -> list[str]:
        paths = {path for pattern in self.sources.split() for path in tree.glob(pattern)}
        return sorted(str(path.relative_to(tree)) for path in paths if path.stem not in self.without.split())


def debian(package: str, has_top_folder: bool = True) -> Callable[[], Path]:
    return partial(corpus.upstream_tree, package, has_top_folder)


RECIPES = {
    "lua": Recipe(corpus.lua_tree, "src/*.c", without="luac", c="-DLUA_USE_LINUX"),
    # The crate has the amalgamation, but not the shell.
    "sqlite": Recipe(debian("sqlite3"), "sqlite3.c shell.c", prepare="./configure; make sqlite3.c shell.c", c=""),
    "spim": Recipe(
        debian("spim"),
        "CPU/*.c spim/*.c",
        without="dump_ops endian",
        prepare="cd spim; bison -d --file-prefix=y ../CPU/parser.y; flex -I -8 ../CPU/scanner.l",
        c=f'{OLD_C} -ICPU -Ispim -DLITTLEENDIAN -DUSE_TERMIOS -DDEFAULT_EXCEPTION_HANDLER="" -DSPIM_VERSION=""',
    ),
    "f2c": Recipe(debian("f2c"), "src/*.c", without="malloc memset sysdeptest xsum", prepare="touch src/sysdep.hd"),
    "ftangle": Recipe(
        debian("fweb"),
        "Web/*.c",
        without="fweave prod ratfor0",
        prepare="cd Web; ./configure",
        # Its `main` takes unsigned characters, which clang allows only in a freestanding program.
        c=f"{OLD_C} -DHAVE_CONFIG_H -ffreestanding",
    ),
    "omega": Recipe(
        debian("omega-rpg"),
        "*.c",
        without="compress fixstr genclr test",
        prepare="""
            gcc -w genclr.c -o genclr
            gcc -w -E -DOMEGA_CLRGEN *.[ch] | ./genclr clrgen.c clrgen.h
            gcc -w tools/makedate.c -o makedate
            ./makedate >date.c
        """,
        c=f"{OLD_C} -DBSD",
        headers=["libncurses-dev"],
    ),
    "xppaut": Recipe(
        debian("xppaut", has_top_folder=False),
        "*.c",
        without="""
            aniparse_avi auto cli comlineold flowkm funexample ggetsold init_condold kinescope_avi kinescope_old
            lbf_drive load_eqnold lunch mainold nullcline_bw parser2 rtsafe sbml2xpp
        """,
        c="-std=gnu99 -fcommon -DNOERRNO -DNON_UNIX_STDIO -DAUTO -DCVODE_YES -DHAVEDLL -DMYSTR1=6.0 -DMYSTR2=11",
        headers=X11,
    ),
    "imwcs": Recipe(
        debian("wcstools"),
        "imwcs.c libwcs/*.c",
        without="""
            ang2str caphot checksum fileutil0 fileutil1 fortcat fortwcs html2sp log nut2006 range sdsssql shrink
            str2ang str2dcpp str2dsun tabsort
        """,
    ),
    "minpack": Recipe(debian("minpack"), "*.f ex/tlmdif.f"),
    "raster3d": Recipe(
        debian("raster3d"),
        "render.f local.c quadric.f parse.f r3dtogd.f qinp.f ungz.c",
        first="render.f",
        c=f"{OLD_C} -Dgfortran -DLINUX -DNETWORKBYTEORDER -DGUNZIP",
        fortran="-ffixed-line-length-132",
    ),
    "xfoil": Recipe(
        debian("xfoil"),
        "src/*.f osrc/*.[cf] plotlib/plt_*.f plotlib/*_subs.f plotlib/Xwin2.c",
        without="blu dplot1 frplot0 getarg modify1 modify2 modify3 polfit pplot pxplot xqdes1",
        c=f"{OLD_C} -DUNDERSCORE",
        fortran="-fdefault-real-8",
        headers=X11,
    ),
    "mopac7": Recipe(debian("mopac7"), "fortran/*.[cf]"),
}
