from concurrent.futures import ThreadPoolExecutor

from starlette.testclient import TestClient

from tests.support.api import Agent, Api


def test_one_app_answers_on_several_event_loops_at_once(http, agent):
    agent.write("a.txt", "text")

    def read_often(_):
        with TestClient(http.app) as own_loop:
            mine = Agent(Api(own_loop, agent.api.token), agent.session)
            return {mine.read("a.txt") for _ in range(50)}

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(read_often, range(4))) == [{"text"}] * 4
