"""A small Chipyard of real git repositories, with stand-ins for the tools that need an FPGA or a
licence. Nothing here reaches a network: git may use only files, and `ssh` is a stand-in."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import yaml
from harness import SHARED, eventually, pairs, real_spike

STANDINS = Path(__file__).parent / "standins"
HARDWARE = SHARED / "data/hardware"
GITCONFIG = """[user]
name = T
email = t@example.org
[protocol]
allow = never
[protocol "file"]
allow = always
[init]
defaultBranch = main
"""
GIT_ENV = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
NAME = "u250_opu"
QUINTUPLET = "xilinx_alveo_u250-firesim-FireSim-FireSimOPUV128D64Config-BaseU250Config"
MODULE = "build/compiled_models/mlp/saturn_opu_OPU_mlp.q.int8/mlp.q.int8.vmfb"
GOOD_ROWS = "Model: mlp, Variant: OPU\nCSV, mlp, OPU, 100, 300, 0, 0, 0, 200\nCYC, begin\nCYC, 0, cold, 5, 1\nCYC, 1, hot, 70, 2\nCYC, end\n"
HANG = "[dn] o=0 sym=first wg_count=1,1,1\n[dc] o=0 wg=0,0,0 cyc=9 ret=0\n[dn] o=1 sym=stuck_matmul wg_count=1,1,1\n"

FIRESIM_FILES = {
    ".gitignore": "/env.sh\n/deploy/config_*.yaml\n/deploy/logs\n/deploy/results-*\n/deploy/built-hwdb-entries\n",
    "sourceme-manager.sh": '[ "$*" = --skip-ssh-setup ] || exit 2\nshift\nsource ./env.sh\nexport FIRESIM_SOURCED=1 PATH=$PATH:$PWD/deploy\n',
    "sim/Configs.scala": "class BaseU250Config extends Config\n",
    "deploy/bit-builder-recipes/xilinx_alveo_u250.yaml": "bit_builder_type: XilinxAlveoU250BitBuilder\nargs: null\n",
    "deploy/build-farm-recipes/externally_provisioned.yaml": "build_farm_type: ExternallyProvisioned\nargs: {default_build_dir: null, build_farm_hosts: [localhost]}\n",
    "deploy/run-farm-recipes/externally_provisioned.yaml": "run_farm_type: ExternallyProvisioned\nargs: {default_platform: EC2InstanceDeployManager, "
    "default_simulation_dir: /home/centos, default_fpga_db: /opt/db.json, run_farm_hosts_to_use: [localhost: one_fpgas_spec]}\n",
    "deploy/firesim": STANDINS / "firesim",
    "deploy/driver": STANDINS / "driver",
}
CHIPYARD_FILES = {
    ".gitignore": "/env.sh\n/.conda-env\n/sims/*/sim*-*\n/sims/*/output\n/sims/*/generated-src\n/ignored.txt\n",
    "generators/chipyard/Configs.scala": "class GemminiConfig extends Config\n"
    "class FireSimOPUV128D64Config extends Config(VectorUnit(128))\nclass OtherV256D64Config extends Config(VectorUnit(256))\n"
    "class MixedConfig extends Config(VectorUnit(512) ++ VectorUnit(0) ++ VectorUnit(256))\n",
    "generators/firechip/chip/src/main/makefrag/firesim/config.mk": "",
    "common.mk": STANDINS / "common.mk",
    "scripts/elaborate": STANDINS / "elaborate",
    "scripts/simulator": STANDINS / "simulator",
    "sims/vcs/Makefile": "prefix = simv\ninclude ../../common.mk\n",
    "sims/verilator/Makefile": "prefix = simulator\ninclude ../../common.mk\n",
}


def write(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, path)
        else:
            path.write_text(content)
            path.chmod(0o755 if content.startswith("#!") else 0o644)


class Upstream:
    """The repositories that checkouts come from, a checkout to copy, and programs for RISC-V."""

    def __init__(self, base):
        self.base = base
        write(base, {".gitconfig": GITCONFIG})
        self.repository("leaf", {"leaf.txt": "1"})
        self.repository("huge", {"gcc.c": ""})
        self.repository("saturn", {"Saturn.scala": "class Saturn "}, {"nested": "leaf"})
        self.repository("gemmini", {"Gemmini.scala": "class Gemmini "}, {"software/gemmini-rocc-tests": "leaf", "software/onnxruntime": "huge"})
        self.repository("firesim", FIRESIM_FILES)
        self.repository("marshal", {"marshal": STANDINS / "marshal", "init-submodules.sh": "#!/bin/sh\ngit submodule update --init\n", ".gitignore": "/images\n"}, {"linux": "leaf"})
        links = {"generators/saturn": "saturn", "generators/gemmini": "gemmini", "sims/firesim": "firesim", "software/firemarshal": "marshal", "toolchains/huge": "huge"}
        self.old = self.repository("chipyard", CHIPYARD_FILES, links)
        self.saturn = self.git(base / "saturn", "rev-parse", "HEAD")
        self.pinned = self.commit(base / "chipyard", {"README": "pinned"})
        self.tip = self.commit(base / "chipyard", {"README": "the branch has moved on"})
        self.git(base, "clone", "-q", "saturn", "fork")
        self.forked = self.commit(base / "fork", {"Opu.scala": "class Opu "})
        self.commit(base / "fork", {"Opu.scala": "class Later "})
        self.checkout = self.clone(base / "checkout")
        self.git(self.checkout, "checkout", "-q", self.pinned)
        self.git(self.checkout, "submodule", "-q", "update", "--init", "generators/saturn", "sims/firesim", "software/firemarshal")
        self.git(self.checkout / "software/firemarshal", "submodule", "-q", "update", "--init")
        self.runtime = base / "iree-benchmark-module"
        subprocess.run(["riscv64-linux-gnu-gcc", "-static", "-o", self.runtime, STANDINS / "runtime.c"], check=True)

    def git(self, directory, *words):
        done = subprocess.run(["git", "-C", directory, *words], env={**GIT_ENV, "HOME": self.base}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, directory, files):
        write(directory, files)
        self.git(directory, "add", "-f", *files)
        self.git(directory, "commit", "-q", "-m", "change")
        return self.git(directory, "rev-parse", "HEAD")

    def repository(self, name, files, submodules=None):
        self.git(self.base, "init", "-q", name)
        for path, other in (submodules or {}).items():
            self.git(self.base / name, "submodule", "-q", "add", f"file://{self.base}/{other}", path)
        return self.commit(self.base / name, files)

    def clone(self, to, *options):
        self.git(self.base, "clone", "-q", *options, f"file://{self.base}/chipyard", to)
        return to


class Lab:
    """A workspace with a Chipyard that is set up, and the recipes `opu` (FireSim) and `gem` (VCS)."""

    def __init__(self, space, upstream):
        self.space, self.upstream, self.git = space, upstream, upstream.git
        self.root = space.base / "chipyard"
        self.deploy = self.root / "sims/firesim/deploy"
        subprocess.run(["cp", "-a", upstream.checkout, self.root], check=True)
        write(self.root, {"env.sh": "[ $# = 0 ] || exit 2\nexport RISCV=/riscv\n", ".conda-env/riscv-tools/riscv64-unknown-elf/x": ""})
        write(self.root, {"sims/firesim/env.sh": "source ../../env.sh\n"})
        ssh = '#!/bin/bash\nPATH=$HOME/login-bin; [ "${*: -2:1}" = localhost ] || exit 255; command -v vivado\n'
        write(space.home, {".gitconfig": GITCONFIG, "bin/ssh": ssh, "login-bin/vivado": "#!/bin/sh\n"})
        write(space.home, {"standins/design": STANDINS / "design"})
        (space.home / "standins/spike").symlink_to(real_spike())
        space.env.update(PATH=f"{space.home}/bin:{space.env['PATH']}", GIT_CONFIG_NOSYSTEM="1")
        space.put(".chipyard_config.json", json.dumps({"chipyard_root": str(self.root)}))
        self.recipe("opu")
        self.recipe("gem", mode="bare-metal", firesim=None, bare_metal={"config": "GemminiConfig", "simulator": "vcs"})
        # Simulations start from a login, as over ssh, and so are no processes of any job.
        os.mkfifo(space.home / "logins")
        space.spawn(["bash", "-c", 'while read -r line; do setsid bash "$line" & done <>~/logins'], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def recipe(self, name, build=None, workload=None, **changes):
        design = {"recipe_name": NAME, "PLATFORM": "xilinx_alveo_u250", "DESIGN": "FireSim", "TARGET_CONFIG": "FireSimOPUV128D64Config", "PLATFORM_CONFIG": "BaseU250Config"}
        design |= {"TARGET_PROJECT_MAKEFRAG": "{chipyard_root}/generators/firechip/chip/src/main/makefrag/firesim", "CONFIG_PACKAGE": "firechip.chip"}
        design |= {"platform_config_args": {"fpga_frequency": 60, "build_strategy": "TIMING"}, **(build or {})}
        staged = {"name": "merlin-iree", "command": "/opt/merlin/run.sh && poweroff -f", "outputs": ["uartlog"], **(workload or {})}
        recipe = {
            "name": f"{name}-board",
            "mode": "firesim",
            "merlin": {"target": "saturn_opu"},
            "chipyard": {"branch": "main", "sha": self.upstream.pinned},
            "submodules": {"saturn": {"sha": self.upstream.saturn}},
            "firesim": {"build_recipe": design, "runtime": {"default_platform": "XilinxAlveoU250InstanceDeployManager"}, "workload": staged},
            **changes,
        }
        self.space.put(f"build_tools/hardware/{name}.yaml", yaml.safe_dump({key: value for key, value in recipe.items() if value}))

    def use_real_files(self):
        """FireSim's own samples and farm recipes."""
        shutil.copytree(HARDWARE / "firesim/deploy", self.deploy, dirs_exist_ok=True, copy_function=shutil.copyfile)
        subprocess.run(["chmod", "-R", "u+w", self.deploy], check=True)

    def do(self, *words, **options):
        return self.space.run("chipyard", *words, **options)

    def fails(self, *words, status=1):
        done = self.do(*words, status=status)
        return done.stdout + done.stderr

    def start(self, *words):
        return self.space.detach("chipyard", *words)

    def status(self, recipe="opu"):
        mounted = self.space.daemons
        return pairs(self.space.read(f"chipyard/{recipe}/status") if mounted else self.do("status", recipe).stdout)

    def standing(self, recipe="opu"):
        return {step: text.split(":")[0] for step, text in self.status(recipe).items()}

    def begin_by_hand(self, *tasks):
        commands = " && ".join(f"firesim {task}" for task in tasks)
        script = f"export USER=me; source ./sourceme-manager.sh --skip-ssh-setup; {commands}"
        return self.space.spawn(["bash", "-c", script], cwd=self.deploy.parent, stdout=subprocess.DEVNULL, stderr=None)

    def by_hand(self, *tasks):
        assert self.begin_by_hand(*tasks).wait() == 0, max(self.deploy.glob("logs/*")).read_text()

    def with_bitstream(self, recipe="opu"):
        self.do("build-bitstream", recipe)
        self.do("register-hwdb", recipe)
        return self

    def with_runtime(self):
        write(self.space.root, {"build/firesim-merlin-release/install/bin/iree-benchmark-module": self.upstream.runtime})
        return self

    def with_model(self):
        self.space.put(MODULE, "1234")
        return self.with_runtime()

    def habits(self, words=""):
        """In one step, since a stand-in that found the file empty would pass every gate."""
        self.space.put(self.space.home / "habits.new", words).rename(self.space.home / "habits")

    def program(self, name="bench", text=GOOD_ROWS, code=0, march="rv64gc"):
        """A bare-metal ELF that prints the text and exits with the code, or hangs if that is -1."""
        path = self.space.put(name, "")
        printed = self.space.put("printed.txt", text)
        flags = [f"-march={march}", "-nostdlib", "-static", "-Wl,-N,-Ttext=0x80000000,--build-id=none,--no-warn-rwx-segments"]
        subprocess.run(["riscv64-linux-gnu-gcc", *flags, f"-DCODE={code}", f'-DTEXT="{printed}"', STANDINS / "bare.S", "-o", path], check=True)
        return name

    def config(self, name):
        return yaml.safe_load((self.deploy / f"config_{name}.yaml").read_text())

    def tarballs(self):
        return sorted(self.deploy.glob("results-build/*/*/firesim.tar.gz"))

    def calls(self, prefix="firesim "):
        return [call.removeprefix(prefix) for call in self.space.calls() if call.startswith(prefix)]

    def results(self, job="last"):
        return [json.loads((self.space.state / "results" / name).read_text()) for name in self.space.job(job).get("results", [])]

    def log(self, job):
        path = self.space.state / f"jobs/{job}/log"
        return path.read_text() if path.exists() else ""

    def await_log(self, job, text):
        eventually(lambda: text in self.log(job), 90)

    def simulating(self):
        return (self.space.home / "screen").exists()
