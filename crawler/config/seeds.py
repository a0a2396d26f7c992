"""Parsing of seeds from arguments and seed files."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from crawler.config.options import Options, parse_path
from index_store import urls
from index_store.errors import UsageError
from index_store.utils.input_files import read_text

# Spreadsheets and chat programs add quotes, brackets, direction marks and headings.
_WRAPPER_CHARACTERS = "\"'“”‘’`<>\u200b\u200e\u200f\u202a\u202c\ufeff\xa0 "
_COLUMN_HEADER = re.compile(r"(?i)(?:url|seed|link|website)s?|address(?:es)?|sep=")
_SECOND_CELL = re.compile(r"""[\s,;]["']?https?://|[\t\v\f\x85\u2028\u2029]|"[,;]|[,;]"|/ """)
_HOST = re.compile(r"[\w.:\[\]-]+")


class SeedInput(NamedTuple):
    url: str
    """A file: URL for a directory."""
    userinfo: str | None = None
    """The user:password component of the input URL."""


def parse_seeds(options: Options) -> list[SeedInput]:
    seeds = [
        _parse_directory_seed(raw_seed) or _parse_url_seed(raw_seed)
        for raw_seed in options.get("seed", [])
    ]
    if "seeds" in options:
        seeds += _read_seed_file(options["seeds"])
    return list({seed.url: seed for seed in seeds}.values())


def file_url_to_path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path, errors="surrogateescape"))


def _parse_directory_seed(raw_seed: str) -> SeedInput | None:
    if re.match(r"(?i)https?://", raw_seed) or not raw_seed:
        return None
    try:
        path = file_url_to_path(raw_seed) if raw_seed.startswith("file:") else parse_path(raw_seed)
        is_directory, is_file = path.is_dir(), path.is_file()
    except ValueError, OSError:  # such as a name too long for any file
        is_directory = is_file = False
    # wget names a mirror's directory after its host, so treat a bare hostname as a URL.
    if is_directory and not re.fullmatch(r"[\w-]+(\.[\w-]+)+(:\d+)?", raw_seed):
        return SeedInput(urls.parse_user_url(path.resolve().as_uri().rstrip("/") + "/"))
    if is_file:
        raise UsageError(
            f"{raw_seed} is a file. Give its directory, or for a list of URLs: --seeds FILE"
        )
    if raw_seed.startswith((".", "/", "~", "file:")):
        raise UsageError(f"There is no directory {raw_seed!r}. Check the path.")
    return None


def _parse_url_seed(raw_seed: str) -> SeedInput:
    url = urls.parse_user_url(raw_seed)
    if url.startswith("file:"):
        raise UsageError(
            f"{raw_seed!r} is not a web address. Give a directory on the command line."
        )
    if not _HOST.fullmatch(host := urls.get_authority(url)):
        raise UsageError(f"{host!r} is not a hostname. Give one URL, like https://example.org/")
    userinfo = re.match(r"[^/]*//([^/?#]*)@", urls.add_default_scheme(raw_seed))
    return SeedInput(url, unquote(userinfo[1]) if userinfo else None)


def _read_seed_file(path: Path) -> list[SeedInput]:
    seeds = []
    for line_number, line in enumerate(read_text(path, "the list of seeds").split("\n"), 1):
        raw_seed = re.sub(r"(^|\s)#.*", "", line).strip().rstrip(",;").strip(_WRAPPER_CHARACTERS)
        if not raw_seed or _COLUMN_HEADER.fullmatch(raw_seed):
            continue
        try:
            if _SECOND_CELL.search(raw_seed):
                raise UsageError("It contains more than a URL. Put one URL on each line.")
            seeds.append(_parse_url_seed(raw_seed))
        except UsageError as error:
            raise UsageError(f"{path}, line {line_number}: {error}") from None
    if not seeds:
        raise UsageError(f"{path} lists no URL. Put one on each line.")
    return seeds
