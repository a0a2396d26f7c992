"""Logins and cookies in a cluster."""

import pytest
from support.crawling import make_article
from support.login_site import USER, LoginSite, get_cookies
from support.site import StubResponse, make_redirect


def start_workers(sitesift, redis, count, *arguments):
    return [
        sitesift.start("worker", "--redis", redis.url, "--spool", f"spool{number}", *arguments)
        for number in range(count)
    ]


def test_workers_sign_in_and_renew_their_sessions(serve, sitesift, redis):
    private = LoginSite(serve({}), page_count=50)
    private.requests_per_session = 15
    workers = start_workers(sitesift, redis, 2, *private.arguments)
    sitesift("crawl", private.site.url(), "--redis", redis.url, *private.arguments[:3], "a:unused")
    assert sitesift.list_paths() == private.paths
    assert {fields["username"] for fields in private.submissions} == {USER}
    assert [worker.wait(30) for worker in workers] == [0, 0]


def test_a_wrong_password_stops_the_worker_and_the_master(serve, sitesift, redis):
    private = LoginSite(serve({}))
    arguments = (*private.arguments[:3], "ann:wrong")
    [worker] = start_workers(sitesift, redis, 1, *arguments)
    master = sitesift("crawl", private.site.url(), "--redis", redis.url, *arguments, status=1)
    assert "rejected" in master.stderr and "rejected" in worker.communicate(timeout=30)[1]
    assert (worker.returncode, len(private.submissions)) == (1, 1)


@pytest.mark.parametrize(("worker_count", "arguments"), [(2, ()), (1, ("--auth", "a:b"))])
def test_the_cookies_of_a_seed_and_a_redirect_apply(
    serve, sitesift, redis, worker_count, arguments
):
    def respond(request):
        if "seed" not in get_cookies(request):
            return StubResponse("", 403)
        if "gate" not in get_cookies(request):
            return make_redirect(request.path, **{"Set-Cookie": "gate=1"})
        return make_article(request.path)

    paths = [f"/p{number}" for number in range(20)]
    site = serve(dict.fromkeys(paths, respond))
    site.pages["/"] = StubResponse(make_article("/", *paths), 200, {"Set-Cookie": "seed=1"})
    start_workers(sitesift, redis, worker_count, *arguments)
    sitesift("crawl", site.url(), "--redis", redis.url, *arguments)
    assert sitesift.list_paths() == ["/", *paths]
