"""The tarball and the .deb run the main job, and need nothing of the machine that built them."""

import os
import shlex
import shutil
import unittest
from pathlib import Path

from outside import OutsideTest


class Packages(OutsideTest):
    def pack(self, generator: str, pattern: str) -> Path:
        configuration = Path(os.environ["BUILD_FOLDER"], "CPackConfig.cmake")
        self.succeed(os.environ["CPACK_COMMAND"], "--config", configuration, "-G", generator, "-B", "packed")
        (package,) = self.folder.glob(f"packed/{pattern}")
        shutil.rmtree(self.folder / "packed/_CPack_Packages")
        return package

    def test_the_tarball_runs_where_it_is_unpacked(self) -> None:
        self.succeed("tar", "-xf", self.pack("TGZ", "weft-*.tar.gz"))
        (prefix,) = self.folder.glob("weft-*-linux-*")
        self.assert_runs_the_main_job(prefix / "bin/mpicc", prefix / "bin/mpiexec", prefix)
        self.assert_suits_other_machines(prefix)

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "`scripts/setup packaging` installs dpkg-dev")
    def test_the_deb_installs_beside_another_mpi_and_runs(self) -> None:
        if "--root" not in self.succeed("update-alternatives", "--help"):
            self.skipTest("this update-alternatives would change the machine, and not only a folder")
        package = self.pack("DEB", "weft_*.deb")
        self.assert_depends_on_the_basics_alone(package)

        root = self.folder / "root"
        programs = root / "usr/bin"
        for folder in ("var/lib/dpkg", "var/log", "etc/alternatives", "usr/bin"):
            (root / folder).mkdir(parents=True)
        (programs / "mpirun.mpich").touch()
        alternatives = ["update-alternatives", "--root", str(root)]
        self.succeed(*alternatives, "--install", "/usr/bin/mpirun", "mpirun", "/usr/bin/mpirun.mpich", "40")
        dpkg = ["dpkg", f"--root={root}", f"--log={root}/var/log/dpkg.log"]
        dpkg += ["--force-script-chrootless,not-root,bad-path,depends"]
        self.succeed(*dpkg, "--install", package)

        # The other MPI keeps the name that it had, and Weft gets the one that was free.
        self.assertEqual(os.readlink(root / "etc/alternatives/mpirun"), "/usr/bin/mpirun.mpich")
        self.assertEqual(os.readlink(root / "etc/alternatives/mpi"), "/usr/bin/mpicc.weft")
        owned = self.succeed(*dpkg, "--listfiles", "weft").splitlines()
        self.assertEqual(
            [path for path in owned if "weft" not in path and not (root / path[1:]).is_dir()], []
        )

        prefix = root / "opt/weft"
        self.assert_runs_the_main_job(programs / "mpicc.weft", programs / "mpiexec.weft", prefix)
        self.assert_suits_other_machines(prefix)
        self.assertIn("License: Apache-2.0", (root / "usr/share/doc/weft/copyright").read_text())
        if shutil.which("pkg-config"):
            flags = self.succeed("pkg-config", "--libs", root / "usr/lib/pkgconfig/weft-mpi.pc")
            self.assertIn("-L/opt/weft/lib", shlex.split(flags))

        self.succeed(*dpkg, "--purge", "weft")
        self.assertEqual(sorted(path.name for path in programs.iterdir()), ["mpirun", "mpirun.mpich"])
        self.assertFalse(prefix.exists())

    def assert_depends_on_the_basics_alone(self, package: Path) -> None:
        depends = self.succeed("dpkg-deb", "--field", package, "Depends").strip()
        names = {entry.split()[0] for entry in depends.split(",")}
        self.assertEqual(names, {"libc6", "libgcc-s1", "libstdc++6"})
        self.succeed("dpkg-checkbuilddeps", "-I", "-d", depends, os.devnull)


if __name__ == "__main__":
    unittest.main()
