"""Running a function in a forked process, which may die or hang without harming the test."""

import faulthandler
import multiprocessing
import resource
import traceback

FORK = multiprocessing.get_context("fork")
LONGEST_SECONDS = 120


def in_child(function, *arguments):
    """Return (exit status, result). The result is None if the process died."""
    receiver, sender = FORK.Pipe(duplex=False)

    def run():
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            sender.send((function(*arguments), None))
        except BaseException:
            sender.send((None, traceback.format_exc()))

    child = FORK.Process(target=run)
    child.start()
    sender.close()
    try:
        assert receiver.poll(LONGEST_SECONDS), f"{function.__name__}{arguments} hangs"
        result, failure = receiver.recv()
    except EOFError:
        result = failure = None
    except BaseException:
        child.kill()
        raise
    finally:
        child.join()
        receiver.close()
    assert failure is None, failure
    return child.exitcode, result
