"""make install and uninstall, from the source archive, with and without the optional libraries."""

import json
import os
import re
import shutil
import sys
from types import SimpleNamespace

import pytest
from harness import tensors_program
from installing import JOBS, TOOLS, check_use, files_in, new_venv, run, unpack

OPTIONAL_HEADERS = ["cairo/cairo.h", "ncurses.h", "elfutils/libdwfl.h"]


@pytest.fixture(scope="module")
def made(dist, tmp_path_factory):
    """Each installation, and what make said of it. The tree that built them is gone."""
    top = tmp_path_factory.mktemp("installed")
    source = unpack(dist.sources, top / "source")
    for header in OPTIONAL_HEADERS:
        (top / "absent" / header).parent.mkdir(parents=True, exist_ok=True)
        (top / "absent" / header).write_text("#error not installed\n")
    (top / "ld.so.conf").write_text(f"{top}/full/lib\n")
    ldconfig = f"/sbin/ldconfig -X -i -f {top}/ld.so.conf -C {top}/ld.so.cache"

    def make(*words, status=0):
        command = ["make", "-s", JOBS, "CFLAGS=-O0", f"LDCONFIG={ldconfig}", *words]
        return run(*command, cwd=source, status=status, HOME=top)

    said = {"minimal": make("install", "PREFIX=~/minimal", f"CPPFLAGS=-I{top}/absent")}
    said["full"] = make("install", f"PREFIX={top}/full/")
    said["empty"] = make("install", "PREFIX=", f"DESTDIR={top}/empty", status=2)
    said["unwritable"] = make("install", f"PREFIX={top}/ld.so.conf/below", status=2)
    make("install", f"PREFIX={new_venv(top / 'venv')}", f"PYTHON={top}/venv/bin/python")

    staging = [f"DESTDIR={top}/a stage", "PREFIX=/opt/stormlog"]
    make("install", *staging)
    staged = files_in(top / "a stage")
    (top / "a stage/opt/stormlog/bin/stormlog-of-another-package").touch()
    make("uninstall", *staging)
    shutil.rmtree(source)
    return SimpleNamespace(top=top, prefix=top / "full", said=said, staged=staged)


def test_a_bare_preload_works_after_make_install(work, made):
    # The job alone sees the loader's cache that the installation wrote.
    script = 'mount --bind "$0" /etc/ld.so.cache && LD_PRELOAD=libstormlog.so:$LD_PRELOAD "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    check_use(work, made.prefix, [*launcher, made.top / "ld.so.cache"])
    assert "does not search" not in made.said["full"] and "without" not in made.said["full"]
    assert f"does not search {made.top}/minimal/lib" in made.said["minimal"]


def test_the_library_is_there_under_its_soname(made):
    library = made.prefix / "lib/libstormlog.so"
    (soname,) = re.findall(r"SONAME.*\[(.*)\]", run("readelf", "-d", library))
    assert soname == "libstormlog.so.0" and (library.parent / soname).samefile(library)


def test_destdir_stages_the_same_files_and_uninstall_removes_only_them(made):
    assert made.staged == [f"opt/stormlog/{name}" for name in files_in(made.prefix)]
    assert files_in(made.top / "a stage") == ["opt/stormlog/bin/stormlog-of-another-package"]


def test_a_prefix_that_cannot_be_used_is_named(made):
    assert "PREFIX is empty" in made.said["empty"]
    assert "ld.so.conf/below: cannot write there" in made.said["unwritable"]


def test_the_module_goes_where_python_looks_or_make_says_where_it_is(work, made):
    run(made.top / "venv/bin/python", "-I", "-c", "import libstormlog")
    (folder,) = re.findall(r"add (\S+) to PYTHONPATH", made.said["full"])
    run(sys.executable, "-Bc", "import libstormlog", PYTHONPATH=folder)


def test_a_program_builds_with_pkg_config(work, made):
    def pkg_config(*words):
        return run("pkg-config", *words, "stormlog", PKG_CONFIG_PATH=made.prefix / "lib/pkgconfig")

    source = "#include <stormlog.h>\nint main(void) { return !stormlog_find_library(); }\n"
    (work.path / "user.c").write_text(source)
    run("cc", "user.c", *pkg_config("--cflags", "--libs").split(), cwd=work.path)
    run("./a.out", cwd=work.path, status=1)
    run("./a.out", cwd=work.path, LD_PRELOAD=pkg_config("--variable=preload").strip())
    version = run(made.prefix / "bin/stormlog-run", "--version").split()[-1]
    assert pkg_config("--modversion").strip() == version


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("stormlog-analyze --wh", "--what-if"),
        ("stormlog-analyze --format ", "text json summary"),
        ("stormlog-report --theme = d", "dark"),
        ("stormlog-decode --format pe", "perfetto"),
        ("stormlog-sessions p", "prune"),
        ("stormlog-oom -o ", ""),
        ("stormlog-run -d out --stacks n", "native none"),
        ("stormlog-run --stacks = none -- stormlog-oo", "stormlog-oom"),
        ("stormlog-run -q python --st", ""),
    ],
)
def test_bash_completes(made, typed, offered):
    script = """
        . "$0/share/bash-completion/completions/$1"
        read -r _ _ _ _ function _ < <(complete -p "$1")
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "$function" "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[*]}"
    """
    path = f"{made.prefix}/bin:/usr/bin:/bin"
    assert run("bash", "-c", script, made.prefix, *typed.split(" "), PATH=path) == f"{offered}\n"


def test_a_build_without_the_optional_libraries_says_so_and_does_the_rest(work, made):
    prefix = made.top / "minimal"
    lacking = re.findall(r"built without .* (\S+-dev)", made.said["minimal"])
    assert lacking == ["libcairo2-dev", "libncurses-dev", "libdw-dev"]
    assert set(TOOLS) - set(os.listdir(prefix / "bin")) == {"stormlog-top"}
    assert not re.search("cairo|ncurses|libdw", run("readelf", "-d", *prefix.glob("bin/*")))
    check_use(work, prefix, plots=False)
    assert "cairo" in run(prefix / "bin/stormlog-report", "-o", "a.png", cwd=work.path, status=1)


def test_without_libdw_native_frames_have_names_but_no_lines(work, made):
    def innermost(prefix):
        report = run(made.top / prefix / "bin/stormlog-analyze", "--format=json", cwd=work.path)
        (site,) = json.loads(report)["processes"][0]["pools"][0]["peak_sites"]
        return site, [frame["function"] for frame in site["stack"]]

    program = shutil.copy(tensors_program("one_tensor.c"), work.path)
    run(made.top / "minimal/bin/stormlog-run", program, cwd=work.path)
    site, functions = innermost("minimal")
    assert "main" in functions and not site["line"]
    assert innermost("full")[0]["line"]
    shutil.copy(tensors_program("habits.c"), program)  # another build, whose names would mislead
    assert "main" not in innermost("minimal")[1]
