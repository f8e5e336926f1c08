"""Each case runs in a process of its own, which has no threads when it forks."""

from support import eventually

PRELUDE = """
import atrium, numpy as np, os, sys, time
client = atrium.open()
client.publish("a", np.arange(1000))
array = client.lookup("a")
view = array.numpy()
"""


def test_a_child_reconnects_and_its_exit_leaves_the_parent_alone(server, client):
    server.python(
        PRELUDE
        + """
if (pid := os.fork()) == 0:
    assert view.sum() == array.numpy().sum() == 499500
    client.publish("child", [os.getpid()])
    del array, view
    client.close()
    sys.exit()
assert os.waitpid(pid, 0)[1] == 0
assert client.lookup("child").numpy() == pid
client.remove("a")
client.publish("b", np.zeros(1000))
assert view.sum() == 499500
"""
    )


def test_a_child_takes_its_own_reference_or_says_why_not(server, client):
    server.python(
        PRELUDE
        + """
own = client.zeros(4)
reader, writer = os.pipe()
if (pid := os.fork()) == 0:
    mine = array.numpy()
    try:
        own.numpy()
    except atrium.ClosedError as error:
        assert "parent process" in str(error)
    else:
        sys.exit(1)
    os.write(writer, b"x")
    client.watch("replaced")
    assert mine.sum() == 499500
    sys.exit()
os.close(writer)
os.read(reader, 1)
del array, view
client.remove("a")
client.publish("replaced", np.zeros(1000))
assert os.waitpid(pid, 0)[1] == 0
"""
    )


def test_a_child_does_not_keep_a_dead_parent_connected(start, tmp_path):
    server = start("emulated")
    done = tmp_path / "done"
    try:
        server.python(
            PRELUDE
            + f"""
client.remove("a")
if os.fork() == 0:
    os.close(1), os.close(2)
    while not os.path.exists({str(done)!r}):
        time.sleep(0.02)
os._exit(0)
"""
        )
        eventually(lambda: not server.status()["clients"] and server.used() == 0)
    finally:
        done.touch()


def test_a_pool_of_forked_workers(server, client):
    output = server.python(
        PRELUDE
        + """
import multiprocessing
def work(i):
    return int(client.lookup("a").numpy()[i])
with multiprocessing.get_context("fork").Pool(3) as pool:
    print(sum(pool.map(work, range(100))), work(5))
"""
    )
    assert output == "4950 5\n"
