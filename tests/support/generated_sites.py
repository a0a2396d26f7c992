"""Sites that a program generates, as functions from a path to its PageSpec."""

import calendar
import random
import string
import uuid
from functools import cache
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from support.crawling import make_word
from support.simulation import PageSpec


class GeneratedSite(NamedTuple):
    """`get` has the role of a dict's, for `simulate_crawl`. `content_paths` must be indexed."""

    get: object
    content_paths: list


@cache
def make_sentence(key, word_count=12):
    return " ".join(make_word((key, number)) for number in range(word_count))


def add_home(respond, entry_paths, content_paths=()):
    def get_page(path):
        if path.endswith((".xml", "llms.txt")) or "404check" in path:
            return None
        return PageSpec(entry_paths, make_sentence("home")) if path == "/0" else respond(path)

    return GeneratedSite(get_page, list(content_paths))


def make_shop(style, has_canonical=False, facet_count=12, value_count=1, product_count=20):
    rng = random.Random(1)
    facets = {
        make_word(f"facet{i}"): [make_word((i, j)) for j in range(value_count)]
        for i in range(facet_count)
    }
    products = {
        f"/product/{make_word(i)}": {v for vs in facets.values() for v in vs if rng.random() < 0.7}
        for i in range(product_count)
    }
    facet_names = {value: name for name, values in facets.items() for value in values}

    def make_path(values, page=1):
        query = [("page", page)] if page > 1 else []
        if style == "path":
            path = "".join(f"/{value}" for value in sorted(values))
        else:
            path = ""
            names = facet_names if style == "query" else dict.fromkeys(facet_names, "filter")
            query = sorted((names[value], value) for value in values) + query
        return f"/shop{path}" + (f"?{urlencode(query)}" if query else "")

    def respond(path):
        if path in products:
            return PageSpec(["/shop"], make_sentence(path), title=path)
        location, _, query = path.partition("?")
        parameters = parse_qsl(query)
        page = int(dict(parameters).get("page", 1))
        values = {*location.split("/")[2:], *(v for name, v in parameters if name != "page")}
        matches = [product for product, tags in products.items() if values <= tags]
        shown = matches[20 * (page - 1) : 20 * page]
        used_names = {facet_names[value] for value in values}
        links = [make_path({*values, v}) for v in facet_names if facet_names[v] not in used_names]
        links += [make_path(values, page + 1)] if len(matches) > 20 * page else []
        lines = [f"{len(matches)} products: {', '.join(sorted(values))}"]
        lines += [f"{product[9:]} {make_sentence(product, 4)} 19.99" for product in shown]
        return PageSpec(links + shown, "\n".join(lines), "/shop" if has_canonical else None)

    return add_home(respond, ["/shop"], products)


NOISE = {
    "nothing": lambda rng: "",
    "uuid": lambda rng: f"Request {uuid.UUID(int=rng.getrandbits(128))}",
    "short id": lambda rng: f"Request {rng.getrandbits(32):08x} took {rng.random():.4f} s",
    "token": lambda rng: "Trace " + "".join(rng.choices(string.ascii_letters + "0123456789", k=24)),
    "id that may lack digits": lambda rng: (
        "Request " + "".join(rng.choices(string.ascii_lowercase + string.digits, k=8))
    ),
    "timings": lambda rng: " ".join(f"{name} took {rng.random():.4f} s," for name in "uvwxyz"),
    "quote": lambda rng: make_sentence(rng.randrange(100), 15),
    "related": lambda rng: " ".join(make_sentence(i, 2) for i in rng.sample(range(30), 3)),
    "fixed text": lambda rng: make_sentence("fixed", 2100),
}


def make_calendar(noise, has_days=False):
    def respond(path):
        year, month, *day = map(int, path.split("/")[2:])
        text = (
            f"No events in {calendar.month_name[month]} {year}. {NOISE[noise](random.Random(path))}"
        )
        neighbours = [divmod(year * 12 + month - 1 + step, 12) for step in (-1, 1)]
        links = [f"/events/{y}/{m + 1}" for y, m in neighbours]
        links += [f"/events/{year}/{month}/{d}" for d in range(1, 29) if has_days and not day]
        return PageSpec(links, text, title=f"{calendar.month_name[month]} {year}")

    return add_home(respond, ["/events/2030/5"])


def make_search(prefix, invents_words):
    articles = [f"/article/{make_word(i)}" for i in range(50)]

    def respond(path):
        if path in articles:
            return PageSpec([], make_sentence(path))
        rng = random.Random(path)
        queries = [
            "+".join(make_word(rng.random() if invents_words else rng.randrange(300)) for _ in "ab")
            for _ in range(10)
        ]
        results = rng.sample(articles, 5)
        lines = [f"Results for {path.removeprefix(prefix)}", *map(make_sentence, results)]
        lines += ["Related:", *(query.replace("+", " ") for query in queries)]
        return PageSpec(results + [prefix + query for query in queries], "\n".join(lines))

    return add_home(respond, [*articles, f"{prefix}start"], articles)


HONEST_TEXTS = {
    "own words": make_sentence,
    "one word after fixed text": lambda n: f"{make_sentence('fixed', 300)} {make_word(n)}",
    "numbered name": lambda n: f"About table{n}",
    "small vocabulary": lambda n: " ".join(
        map(make_word, random.Random(n).choices(range(80), k=40))
    ),
    "measurements": lambda n: " ".join(
        f"{x / 10}" for x in random.Random(n).sample(range(999), 20)
    ),
    "Chinese": lambda n: "".join(map(chr, random.Random(n).choices(range(0x4E00, 0x5000), k=40))),
}


def make_chain(text_kind, length=1200):
    def respond(path):
        number = int(path.rpartition("=")[2])
        links = [f"/read?page={number + 1}"] if number < length else []
        return PageSpec(links, HONEST_TEXTS[text_kind](number))

    paths = [f"/read?page={number}" for number in range(1, length + 1)]
    return add_home(respond, paths[:1], paths)


def make_noindex_archive(length=500):
    """Listings without text of their own, which are the only way to the posts."""

    def respond(path):
        number = int(path.rpartition("/")[2])
        if path.startswith("/blog/post/"):
            return PageSpec([], make_sentence(path))
        links = [f"/blog/page/{number + 1}"] if number < length else []
        return PageSpec(links + [f"/blog/post/{number}"] * (number % 5 == 0), "", noindex=True)

    return add_home(respond, ["/blog/page/1"], [f"/blog/post/{n}" for n in range(5, length + 1, 5)])


def make_records(page_count=50):
    """Pages of whole numbers and dates, which only a chain of listings links to."""

    def respond(path):
        number = int(path.replace("=", "/").rpartition("/")[2])
        if path.startswith("/record/"):
            return PageSpec([], f"Total {number * 7} paid 2020-01-11", title=f"Invoice {number}")
        links = [f"/record/{100_000 + 15 * number + row}" for row in range(15)]
        return PageSpec(links + [f"/list?page={number + 1}"] * (number < page_count), path)

    records = [f"/record/{100_000 + n}" for n in range(15, 15 * page_count + 15)]
    return add_home(respond, ["/list?page=1"], records)


def make_named_chain(make_name, length=500):
    """Pages that differ only in the name that their URL has too."""
    paths = [f"/entry/{make_name(number)}" for number in range(length)]
    pages = {
        path: PageSpec(paths[number + 1 : number + 2], f"See {path[7:]}", title=path[7:])
        for number, path in enumerate(paths)
    }
    return add_home(pages.get, paths[:1], paths)


def make_numbered_hubs(hub_count=20, item_count=50):
    """Pages that differ only in their numbers."""
    hubs = [f"/docs/section/{hub}" for hub in range(hub_count)]
    items = {hub: [f"{hub}/item/{item}" for item in range(item_count)] for hub in hubs}

    def respond(path):
        return PageSpec(hubs if path == "/docs/" else items.get(path, []), path.replace("/", " "))

    return add_home(respond, ["/docs/"], [item for paths in items.values() for item in paths])


def make_versions(version_count=4, page_count=400):
    versions = [f"/docs/1.{minor}/" for minor in range(version_count)]

    def respond(path):
        directory, _, name = path.rpartition("/")
        number = int(name[1:])
        links = [f"{directory}/p{n}" for n in (2 * number + 1, 2 * number + 2) if n < page_count]
        text = make_sentence(path if number == page_count - 1 else number)
        return PageSpec(links + [version + name for version in versions], text)

    return add_home(respond, [f"{versions[0]}p0"], [f"{v}p{page_count - 1}" for v in versions])


def make_variants(suffix, is_noindex, article_count=400):
    """Each article links to a variant of itself."""
    articles = [f"/notes/{make_word(i)}" for i in range(article_count)]

    def respond(path):
        article = path.removesuffix(suffix)
        is_variant = article != path
        return PageSpec(
            [article + suffix], make_sentence(article), noindex=is_noindex and is_variant
        )

    return add_home(respond, articles, articles)


def make_manual_with_cycle(section_count=150):
    """Many small sections, and at their end two patterns that endlessly link to each other."""
    sections = [f"/{make_word(('section', i))}" for i in range(section_count)]

    def respond(path):
        section, _, name = path.rpartition("/")
        if section in ("/ping", "/pong"):
            other = "/pong" if section == "/ping" else "/ping"
            links = [f"{other}/{make_word((path, i))}" for i in range(2)]
            return PageSpec(links, make_sentence("nothing here"))
        if name == "index":
            return PageSpec([f"{section}/part/text"], make_sentence(path))
        return PageSpec(["/ping/start"] * (section == f"{sections[-1]}/part"), make_sentence(path))

    entry_paths = [f"{section}/index" for section in sections]
    return add_home(respond, entry_paths, [f"{section}/part/text" for section in sections])
