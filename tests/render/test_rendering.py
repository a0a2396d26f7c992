import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.command import find_free_port, is_listening, wait_until
from support.login_site import LoginSite, get_cookies
from support.requirements import report_missing, require_program
from support.site import StubResponse, make_page


@pytest.fixture(scope="module")
def splash():
    executable = Path(os.environ.get("SITESIFT_SPLASH", "")) / "run"
    if not executable.is_file():
        report_missing("Splash: run scripts/make-splash DIR, and set SITESIFT_SPLASH=DIR")
    port = find_free_port()
    output_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([executable, str(port)], **output_options)
    wait_until(lambda: is_listening(port))
    yield ("-s", f"SPLASH_URL=http://127.0.0.1:{port}")
    process.kill()
    process.wait()


@pytest.fixture
def browser():
    require_program("chromium")
    pytest.importorskip("scrapy_playwright")
    return ("--render", "browser")


@pytest.fixture(params=["browser", "splash"])
def renderer(request):
    if request.param == "splash":
        return ("--render", "splash", *request.getfixturevalue("splash"))
    return request.getfixturevalue("browser")


def make_app_shell(script, title="App"):
    return f'<!doctype html><title>{title}</title><div id="app"></div><script>{script}</script>'


def make_write_script(html):
    return f"document.getElementById('app').innerHTML = {json.dumps(html)};"


def make_script_response(source):
    return StubResponse(source, content_type="text/javascript")


def test_text_and_links_that_scripts_write_are_indexed(serve, sitesift, renderer):
    other_site = serve({"/tracker.js": make_script_response("")})
    links = "".join(f'<a href="/{name}">go</a> ' for name in ("late", "xhr", "leaves", "moved"))
    xhr_script = (
        "var x = new XMLHttpRequest(); x.open('GET', '/data'); x.onload = function () {"
        "document.getElementById('app').innerHTML = x.responseText }; x.send()"
    )
    site = serve(
        {
            "/robots.txt": StubResponse(
                "User-agent: *\nDisallow: /secret", content_type="text/plain"
            ),
            "/": make_app_shell(make_write_script(f'aardvark {links}<img src="/picture.png">')),
            "/late": make_app_shell(
                f"setTimeout(function () {{ {make_write_script('badger')} }}, 700)"
            ),
            "/xhr": make_app_shell(xhr_script),
            "/data": StubResponse("capybara", delay=0.7),
            "/leaves": make_app_shell("location.href = '/secret'"),
            "/secret": make_page("Secret", "dingo"),
            "/moved": make_app_shell("setTimeout(function () { location.replace('/new') }, 10)"),
            "/new": make_page("New", "echidna")
            + f'<iframe src="{other_site.url("/frame")}"></iframe>',
        }
    )
    sitesift("crawl", site.url(), *renderer)
    assert sitesift.list_paths() == ["/", "/late", "/xhr", "/new"]
    words = ("aardvark", "badger", "capybara", "echidna")
    assert [sitesift.search_paths(word) for word in words] == [["/"], ["/late"], ["/xhr"], ["/new"]]
    assert sitesift.run_why(site.url("/secret"))["outcome"] == "robots"
    assert not {"/secret", "/picture.png"} & set(site.requested_paths)
    assert site.requested_paths.count("/") == 1
    assert other_site.requested_paths == []


def test_routes_are_pages_and_a_recrawl_renders_an_unchanged_app_shell(serve, sitesift, renderer):
    app = """
        var x = new XMLHttpRequest(), route = location.hash.slice(2) || 'home';
        x.open('GET', '/' + route + '.json');
        x.onload = function () { document.getElementById('app').innerHTML =
            x.responseText + ' <a href="#/guide">guide</a> <a href="#top">top</a>' };
        x.send();"""

    def serve_unchanged_shell(handler):
        if handler.headers.get("If-None-Match"):
            return StubResponse(status=304)
        return StubResponse(make_app_shell(app), headers={"ETag": '"1"'})

    site = serve({"/": serve_unchanged_shell, "/home.json": "welcome", "/guide.json": "ferret"})
    sitesift("crawl", site.url(), *renderer)
    assert sitesift.list_paths() == ["/", "/#/guide"]
    assert sitesift.search_paths("ferret") == ["/#/guide"]
    site.pages["/guide.json"] = "gecko"
    sitesift("crawl", *renderer[2:])
    assert (sitesift.search_paths("gecko"), sitesift.search_paths("ferret")) == (["/#/guide"], [])


def test_wait_for_delays_extraction_until_the_selector_matches(serve, sitesift, renderer):
    write_script = make_write_script("<b id=done>heron</b>")
    delayed_script = (
        f"var n = 0; setInterval(function () {{ if (++n == 8) {{ {write_script} }} }}, 100)"
    )
    site = serve({"/": make_app_shell(make_write_script("some early words") + delayed_script)})
    sitesift("crawl", site.url(), *renderer, "--wait-for", "#done")
    assert sitesift.search_paths("heron") == ["/"]


def test_a_module_app_loads_by_fetch_and_credentials_stay_on_the_origin(serve, sitesift, browser):
    cdn = serve({"/lib.js": make_script_response("window.lib = 'ibex'")})
    app = """
        const reply = await fetch(`/api${location.pathname}`);
        const data = await reply.json();
        document.title = data?.title;
        app.innerHTML = `${data.text} ${lib} <a href="/about">about</a>`;"""
    index = f'<div id=app></div><script src="/lib.js"></script><script type=module>{app}</script>'
    site = serve(
        {
            "/": index,
            "/about": index,
            "/lib.js": StubResponse(status=302, headers={"Location": cdn.url("/lib.js")}),
            "/api/": json.dumps({"title": "Home", "text": "jackal"}),
            "/api/about": json.dumps({"title": "About", "text": "koala"}),
        }
    )
    sitesift("crawl", site.url(), *browser, "--header", "X-Key: secret")
    assert [page["title"] for page in sitesift.run_json("pages")] == ["Home", "About"]
    assert sitesift.search_paths("+koala +ibex") == ["/about"]
    assert all(request.headers["X-Key"] == "secret" for request in site.log)
    assert [request.headers.get("X-Key") for request in cdn.log] == [None]


def test_the_browser_cannot_bypass_the_crawler(serve, sitesift, browser):
    other_site = serve()
    attempts = (
        f"new WebSocket('ws://127.0.0.1:{other_site.port}/'); "
        f"window.open('{other_site.url('/popup')}');"
    )
    site = serve(
        {
            "/": make_app_shell(
                attempts + f"setTimeout(() => {{ {make_write_script('lemur')} }}, 500)"
            )
        }
    )
    sitesift("crawl", site.url(), *browser)
    assert sitesift.search_paths("lemur") == ["/"]
    assert other_site.requested_paths == []


def test_a_page_that_hangs_the_browser_fails_only_its_own_url(serve, sitesift, browser):
    site = serve(
        {
            "/": make_page("Home", "text", ["/hang", "/fine"]),
            "/hang": make_app_shell("while (true) {}"),
            "/fine": make_app_shell(make_write_script('marmot <a href="/after">next</a>')),
            "/after": make_app_shell(make_write_script("narwhal")),
        }
    )
    sitesift("crawl", site.url(), *browser, "-s", "RENDER_TIMEOUT=15")
    assert sitesift.list_paths() == ["/", "/fine", "/after"]
    assert "rendering it took over 15 s" in sitesift.run_why(site.url("/hang"))["reason"]


def test_rendered_shadow_roots_are_read(serve, sitesift, browser):
    script = """
        var outer = document.getElementById('app').attachShadow({mode: 'open'});
        outer.innerHTML = '<p>aardvark <a href="/next">next</a></p><div></div>';
        outer.lastChild.attachShadow({mode: 'closed'}).innerHTML = 'badger';
    """
    site = serve({"/": make_app_shell(script), "/next": make_page("Next", "capybara")})
    sitesift("crawl", site.url(), *browser)
    assert sitesift.search_paths("+aardvark +badger") == ["/"]
    assert sitesift.search_paths("capybara") == ["/next"]


def test_auto_renders_only_app_shells(serve, sitesift, browser):
    plain = make_page("Home", "ordinary words " * 30, ["/app"]) + "<script>1</script>"
    site = serve({"/": plain, "/app": make_app_shell(make_write_script("ocelot"))})
    sitesift("crawl", site.url(), "--render", "auto")
    assert sitesift.search_paths("ocelot") == ["/app"]
    assert sitesift.run_json("status")[0]["stats"]["sitesift/rendered"] == 1


def test_splash_loads_only_from_allowed_hosts(serve, sitesift, splash):
    allowed_host, blocked_host = (
        serve({"/a.js": make_script_response(make_write_script("pangolin"))}),
        serve(),
    )
    scripts = "".join(
        f'<script src="{host.url("/a.js")}"></script>' for host in (allowed_host, blocked_host)
    )
    site = serve({"/": make_app_shell("") + scripts})
    hosts = ("--render-hosts", f"127.0.0.1:{allowed_host.port}")
    sitesift("crawl", site.url(), "--render", "auto", *splash, *hosts)
    assert sitesift.search_paths("pangolin") == ["/"]
    assert blocked_host.requested_paths == []


def test_an_unavailable_renderer_fails_the_crawl_at_startup(serve, sitesift):
    site = serve({"/": make_page("Home")})
    crawl = ("crawl", site.url(), "--render")
    unreachable_splash = ("-s", f"SPLASH_URL=http://127.0.0.1:{find_free_port()}")
    assert "docker run" in sitesift(*crawl, "splash", *unreachable_splash, status=1).stderr
    assert "SPLASH_URL" in sitesift(*crawl, "splash", status=2).stderr
    assert (
        "credentials"
        in sitesift(*crawl, "splash", *unreachable_splash, "--auth", "a:b", status=2).stderr
    )
    sitesift.env["PATH"] = str(sitesift.directory)
    assert "install" in sitesift(*crawl, "browser", status=1).stderr
    assert site.requested_paths == []


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_no_browser_outlives_its_crawl(serve, sitesift, browser, stop_signal):
    site = serve({"/": make_app_shell("fetch('/slow')"), "/slow": StubResponse("late", delay=10)})
    crawl = sitesift.start("crawl", site.url(), *browser)
    wait_until(lambda: "/slow" in site.requested_paths)
    children = psutil.Process(crawl.pid).children(recursive=True)
    crawl.send_signal(stop_signal)
    assert "Traceback" not in crawl.communicate(timeout=60)[1]

    def has_exited(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    assert len(children) > 4
    wait_until(lambda: all(map(has_exited, children)), 30)


def test_scripts_get_the_cookies_of_the_login_and_of_their_own_page(serve, sitesift, browser):
    def respond(request):
        return StubResponse(" ".join(f"has{name}" for name in get_cookies(request)))

    private = LoginSite(serve({"/data": respond}))
    script = "fetch('/data').then(r => r.text()).then(t => { app.innerHTML = t })"
    private.pages["/p1"] = StubResponse(make_app_shell(script), 200, {"Set-Cookie": "own=1"})
    sitesift("crawl", private.site.url(), *private.arguments, *browser)
    assert sitesift.search_paths("hassid hasown") == ["/p1"]
