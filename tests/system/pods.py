"""As much of a kubelet as it takes to run rendered containers: in the image, as their user, on a read-only root."""

import os
import re
import signal
from contextlib import ExitStack

import psutil

from tests.system.programs import background


def _expand(text, env):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda match: "$" if match[0] == "$$" else env.get(match[1], match[0]), text)


class Pod(ExitStack):
    """`volumes` has a folder for each volume but `tmp`, and the environment stands in for a Secret of S3 keys."""

    def __init__(self, template, image, folder, **volumes):
        super().__init__()
        self.spec, self.image, self.folder = template["spec"], image, folder
        self.volumes = volumes | {"tmp": folder / "tmp"}
        self.volumes["tmp"].mkdir(parents=True)
        self.volumes["tmp"].chmod(0o777)
        self.containers = {item["name"]: item for item in self.spec.get("initContainers", []) + self.spec["containers"]}

    def _environment(self, container):
        env = dict(item.split("=", 1) for item in self.image.config["Env"])
        # These choose the code of matrix products, whose last bits the tests compare with this machine's.
        env |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
        if container.get("envFrom"):
            env |= {name: os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
        for item in container["env"]:  # every pod and every Service has the address 127.0.0.1
            env[item["name"]] = _expand(item.get("value", "127.0.0.1"), env).replace("job-scheduler", "127.0.0.1")
        return env

    def command(self, name, program=None, **more_env):
        """The command line that runs a container, or another `program` in it."""
        container, user = self.containers[name], self.spec["securityContext"]
        env = self._environment(container) | more_env
        command = ["bwrap", "--die-with-parent", "--unshare-pid", "--clearenv", "--tmpfs", "/"]
        for entry in os.scandir(self.image.root):
            if entry.is_symlink():
                command += ["--symlink", os.readlink(entry), f"/{entry.name}"]
            elif entry.name not in ("dev", "proc", "sys"):
                command += ["--bind", entry.path, f"/{entry.name}"]
        command += ["--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm"]
        command += ["--ro-bind", "/sys", "/sys", "--ro-bind", "/etc/hosts", "/etc/hosts"]
        for mount in container["volumeMounts"]:
            command += [
                "--ro-bind" if mount.get("readOnly") else "--bind",
                self.volumes[mount["name"]],
                mount["mountPath"],
            ]
        for path in ("/", "/etc", "/opt", "/usr", "/var", "/home", "/run"):
            command += ["--remount-ro", path]
        for pair in env.items():
            command += ["--setenv", *pair]
        command += ["--chdir", container["workingDir"], "setpriv", "--clear-groups", "--no-new-privs"]
        command += [f"--reuid={user['runAsUser']}", f"--regid={user['runAsGroup']}"]
        return command + (program or [_expand(word, env) for word in container["command"] + container["args"]])

    def start(self, name, program=None, **more_env):
        process = self.enter_context(background(self.command(name, program, **more_env), self.folder / name))
        self.callback(_end, process)
        return process

    def log(self, name):
        return (self.folder / name).read_text()


def terminate(process):
    """Send SIGTERM to a container's program, which is the child of the sandbox's first process."""
    psutil.Process(process.pid).children()[0].children()[0].send_signal(signal.SIGTERM)


def _end(process):
    """Killing the first process of a sandbox ends all the others in it."""
    if process.poll() is None:
        for child in psutil.Process(process.pid).children():
            child.kill()
        process.wait()
