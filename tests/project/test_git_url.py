"""For scripts/test-packages: a clone of the git URL builds, and runs once its sources are gone."""

import os
import shutil
import unittest

from outside import BUILD_LIMIT_S, CMAKE, ROOT, OutsideTest


class GitUrl(OutsideTest):
    def test_a_clone_builds_and_runs_the_main_job(self) -> None:
        prefix = self.folder / "prefix"
        self.succeed("git", "clone", "--depth=1", ROOT.as_uri(), "clone")
        # The wheel's build covers CUDA.
        self.succeed(
            CMAKE, "-S", "clone", "-B", "clone/build", "-DWEFT_BUILD_TESTS=OFF", "-DWEFT_WITH_CUDA=OFF"
        )
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        self.succeed(CMAKE, "--build", "clone/build", "--parallel", jobs, limit_s=BUILD_LIMIT_S)
        self.succeed(CMAKE, "--install", "clone/build", "--prefix", prefix)
        shutil.rmtree(self.folder / "clone")
        self.assert_runs_the_main_job(prefix / "bin/mpicc", prefix / "bin/mpiexec", prefix)


if __name__ == "__main__":
    unittest.main()
