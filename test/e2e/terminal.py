"""A real terminal for tests: a tmux server with a socket of its own."""

import re
import shlex
import subprocess
import time

from harness import environment

PATIENCE_S = 60


class Terminal:
    """Runs a command in a shell that then prints its status and the terminal's settings."""

    def __init__(self, directory, command, size=(80, 24), **variables):
        self.directory = directory
        self.socket = f"tmux-{time.monotonic_ns()}"
        self.raw = directory / f"{self.socket}.raw"
        settings = {
            "LC_ALL": "C.UTF-8",
            "TERM": "screen",
            "NO_COLOR": "",
            "COLUMNS": 80,
        } | variables
        words = ["env", *(f"{name}={value}" for name, value in settings.items()), *command]
        script = (
            "trap : INT; before=$(stty -g); read -r _; "
            f"{shlex.join(map(str, words))}; echo status $?; "
            '[ "$before" = "$(stty -g)" ] && echo restored; read -r _'
        )
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c", script)
        self.tmux("pipe-pane", f"cat >{shlex.quote(str(self.raw))}")
        self.press("Enter")

    def tmux(self, *arguments):
        # The socket's path is relative because a test's directory can be too long for one.
        return subprocess.run(
            ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, arguments)],
            cwd=self.directory,
            env=environment(False, LC_ALL="C.UTF-8", TMUX=""),
            check=True,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_S,
        ).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def answer(self, key, text):
        """Opens a prompt with the key, and replaces its suggestion."""
        self.press(key, "C-u")
        self.press("-l", text)
        self.press("Enter")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def see(self, *patterns, without=None):
        """Waits for a screen that matches all of the patterns, and returns it."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            screen = self.screen()
            found = all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns)
            if found and not (without and re.search(without, screen, re.MULTILINE)):
                return screen
            assert time.monotonic() < deadline, f"{patterns}, not {without}, in:\n{screen}"
            time.sleep(0.03)

    def pid(self):
        """The command's."""
        shell = self.tmux("display-message", "-p", "#{pane_pid}").strip()
        with open(f"/proc/{shell}/task/{shell}/children") as children:
            return int(children.read())

    def close(self):
        self.tmux("kill-server")
