"""The object that these tests call in a worker. It imports little, so that it starts at once."""

import os
import signal
import subprocess
import sys
import threading
import time

from rulewright.runtime.budget import COMPILATION, Budget


class Actor:
    def pid(self):
        return os.getpid()

    def variable(self, name):
        return os.environ[name]

    def burn(self, seconds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            pass

    def compile_then(self, seconds, method, *arguments):
        with COMPILATION, COMPILATION:
            self.burn(seconds)
        return getattr(self, method)(*arguments)

    def spent_by_a_nap(self, clock):
        budget = Budget(1, clock=clock)
        time.sleep(0.1)
        return budget.spent

    def burn_stubbornly(self):
        """As compiled code would, it hears no alarm."""
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        self.burn(30)

    def burn_in_child(self, seconds):
        program = f"import time\nwhile time.process_time() < {seconds}: pass"
        subprocess.run([sys.executable, "-S", "-c", program], check=True)

    def burn_in_thread(self, seconds):
        thread = threading.Thread(target=self.burn, args=[seconds])
        thread.start()
        thread.join()

    def leave_child(self):
        return subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"]).pid

    def sleep(self, seconds):
        time.sleep(seconds)

    def allocate(self):
        blocks = [b"x" * 2**24 for _ in range(16)]
        time.sleep(30)
        return len(blocks)

    def exit(self):
        os._exit(3)

    def fail(self):
        raise SystemExit("enough")
