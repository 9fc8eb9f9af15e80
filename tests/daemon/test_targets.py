"""Which processes the daemon picks up."""

import os
import shutil
import signal
import uuid
from pathlib import Path

import pytest
from harness import FLAMEFOLD, build, need, needs_root, plain_build_only, run, wait_until

LONG = 60  # CPU seconds: it runs until the test ends it


@pytest.fixture
def idle_program():
    """A program with a name of its own, which waits for the end of its input."""
    return Path(shutil.copy(need("cat"), f"t{uuid.uuid4().hex[:12]}")).absolute()


def pids_of(served, label):
    return set(served.targets()[label]["pids"])


@plain_build_only
def test_a_name_is_followed_through_a_restart(daemon, start, unique_program):
    program = unique_program()
    served = daemon("--name", program.name)
    assert served.targets()[program.name]["state"] == "waiting"
    for count in (1, 2):
        process = start(program, LONG, ready=True)
        served.wait_for_log(f"sampling process {process.pid}")
        used = cpu_ticks(process.pid)
        wait_until(lambda process=process, used=used: cpu_ticks(process.pid) > used + 10)
        process.kill()
        # The window is a minute long, so only the exit can have ended it.
        served.wait_for_log(": wrote window_", count)
        assert served.windows()[-1].stacks.share("main", "a", "b", "leaf") > 70
    assert served.targets()[program.name]["windows_written"] == 2


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


def test_each_kind_of_match_takes_its_own_processes(daemon, start, idle_program):
    Path("elsewhere").mkdir()
    namesake = Path(shutil.copy(idle_program, "elsewhere")).absolute()
    long_name = Path(shutil.copy(idle_program, f"{idle_program.name}-with-a-long-name")).absolute()
    Path("current").symlink_to(idle_program)
    first, second, third = (start(program) for program in (idle_program, namesake, long_name))
    Path("daemon.yaml").write_text(f"""
        targets:
          - {{name: {idle_program.name}, label: name}}
          - {{name: {long_name.name}, label: long}}
          - {{exe: {idle_program}, label: exe}}
          - {{exe: {Path("current").absolute()}, label: link}}
          - {{pid: {second.pid}, label: pid, clock: wall, frequency: 19}}
    """)
    served = daemon("--config", "daemon.yaml")
    targets = served.targets()
    assert {label: set(target["pids"]) for label, target in targets.items()} == {
        "name": {first.pid, second.pid},
        "long": {third.pid},
        "exe": {first.pid},
        "link": {first.pid},
        "pid": {second.pid},
    }
    assert (targets["pid"]["clock"], targets["pid"]["frequency_hz"]) == ("wall", 19)

    # A deployment turns the link.
    Path("current").unlink()
    Path("current").symlink_to(namesake)
    deployed = start(Path("current").absolute())
    wait_until(lambda: deployed.pid in pids_of(served, "link"))
    assert deployed.pid not in pids_of(served, "exe")


@plain_build_only
def test_a_later_exec_is_noticed(daemon, start, idle_program):
    shell = start("sh", "-c", f"read line; exec {idle_program}")
    served = daemon("--name", idle_program.name)
    assert pids_of(served, idle_program.name) == set()
    shell.stdin.write("go\n")
    shell.stdin.flush()
    served.wait_for_log(f"sampling process {shell.pid}")


def test_pids_are_labelled_after_their_program(daemon, start, idle_program):
    first, second = start(idle_program), start(idle_program)
    served = daemon("-p", f"{first.pid},{second.pid}")
    name = idle_program.name
    assert list(served.targets()) == [name, f"{name}-{second.pid}"]
    first.kill()
    served.wait_for_log(f"process {first.pid} ended")
    assert [target["state"] for target in served.targets().values()] == ["ended", "sampling"]


@needs_root
@plain_build_only
def test_a_reused_pid_is_a_stranger(idle_program):
    """In a PID namespace of its own, where clone3 can choose the PID."""
    if run(need("unshare"), "-pf", "--mount-proc", "true", status=None).returncode != 0:
        pytest.skip("no PID namespace can be made")
    script = f"""
        set -e
        mkfifo idle; exec 3<>idle
        until_logged() {{ until grep -q "$1" log; do sleep 0.02; done; }}
        {build("with_pid.c")} 500 {idle_program} <&3 & first=$!
        until grep -qs {idle_program.name} /proc/500/comm; do sleep 0.01; done
        echo 'targets: [{{pid: 500, label: pid}}, {{name: {idle_program.name}, label: name}}]' >yaml
        {FLAMEFOLD} daemon --config yaml 2>log & daemon=$!
        until_logged 'ready, with'
        kill 500; wait $first || true
        until_logged 'pid: process 500 ended'
        sleep 1.1  # past the slack that the configuration's age is given
        {build("with_pid.c")} 500 {idle_program} <&3 &
        until grep -qs {idle_program.name} /proc/500/comm; do sleep 0.01; done
        {FLAMEFOLD} ctl reload >/dev/null
        kill $daemon; wait $daemon
        {FLAMEFOLD} daemon --config yaml 2>second.log & daemon=$!
        until grep -q 'ready, with' second.log; do sleep 0.02; done
        kill $daemon; wait $daemon
    """
    run("unshare", "-pf", "--kill-child", "--mount-proc", "sh", "-c", script, timeout=60)
    log, second = Path("log").read_text(), Path("second.log").read_text()
    assert log.count("pid: sampling process 500") == 1
    assert log.count("name: sampling process 500") == 2
    assert "its PID has been reused" in second
    assert "pid: sampling" not in second


@needs_root
def test_a_cgroup_takes_what_is_in_it_or_below(daemon, start, idle_program):
    """In a hierarchy of its own, which has no controller and is mounted only for one shell."""
    unit = f"{idle_program.name}.service"
    script = f"""
        mkdir tree && mount -t cgroup -o none,name={idle_program.name} none tree || exit
        mkdir -p tree/app.slice/{unit}/worker tree/app.slice/{unit}2
        echo ready
        while read pid group; do echo $pid >tree/app.slice/$group/cgroup.procs; echo moved; done
        for pid in $(find tree/app.slice -name cgroup.procs | xargs cat); do
            echo $pid >tree/cgroup.procs
        done
        find tree/app.slice -depth -type d -delete
    """
    mover = start(need("unshare"), "--mount", "sh", "-c", script)
    if mover.stdout.readline() != "ready\n":
        pytest.skip("no cgroup hierarchy can be mounted")

    def start_in(group):
        process = start(idle_program)
        print(process.pid, group, file=mover.stdin, flush=True)
        assert mover.stdout.readline() == "moved\n"
        return process.pid

    try:
        inside, _beside = start_in(unit), start_in(f"{unit}2")
        served = daemon("--cgroup", unit)
        served.ctl("add", "--cgroup", f"/sys/fs/cgroup/app.slice/{unit}/worker/")
        below = start_in(f"{unit}/worker")
        wait_until(lambda: pids_of(served, "worker") == {below})
        wait_until(lambda: pids_of(served, idle_program.name) == {inside, below})
    finally:
        mover.communicate()


@needs_root
def test_one_targets_failure_leaves_the_others(ordinary_user, daemon, start, idle_program):
    program = ordinary_user.copy(build("spin.c"))
    own = start(program, LONG, ready=True, **ordinary_user.options)
    foreign = start(idle_program)
    served = daemon(
        *("-p", own.pid, "--name", idle_program.name, "--listen", "0"),
        program=ordinary_user.program,
        **ordinary_user.options,
    )
    targets = served.targets()
    assert targets[idle_program.name]["state"] == "failed"
    assert str(foreign.pid) in targets[idle_program.name]["failure"]
    assert targets[idle_program.name]["failure"] in served.ctl("status").stdout
    assert served.log.count(f"warning: {idle_program.name}: ") == 1
    served.get(f"/debug/pprof/profile?seconds=1&target={idle_program.name}", 503)
    wait_until(lambda: served.ask("snapshot", "spin")["windows"])
    served.stop()


def test_sigterm_writes_the_open_window(daemon, start):
    process = start(build("spin.c"), LONG, ready=True)
    served = daemon(
        "-p", process.pid, umask=0, env={**os.environ, "SUDO_UID": "1", "SUDO_GID": "1"}
    )
    used = cpu_ticks(process.pid)
    wait_until(lambda: cpu_ticks(process.pid) > used + 10)
    served.process.send_signal(signal.SIGTERM)
    served.stop()
    (window,) = served.windows()
    assert window.meta["kind"] == "window"
    assert window.stacks.count("leaf") > 0
    assert process.poll() is None
    assert not Path("runs/.daemon.sock").exists()
    for path in [Path("runs"), *Path("runs").rglob("*")]:
        assert (path.stat().st_uid, path.stat().st_mode & 0o077) == (os.geteuid(), 0), path
