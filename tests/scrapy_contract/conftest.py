import os
import subprocess
import sys
from contextlib import closing
from textwrap import dedent

import pytest
from support.crawling import Crawler
from support.requirements import ROOT

IMPORTS = """
import scrapy
from scrapy import Request, signals
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule
import crawler.spiders.site as site
"""


class ScrapyUser(Crawler):
    """Its own components are in the module `own`."""

    def __init__(self, directory):
        super().__init__(directory)
        self.env["PYTHONPATH"] += f"{os.pathsep}{directory}"
        self.module = directory / "own.py"

    def write_module(self, source):
        self.module.write_text(IMPORTS + dedent(source))
        for cached in self.directory.glob("__pycache__/own.*"):
            cached.unlink()  # its timestamp has a resolution of one second

    def run_command(self, *arguments, cwd=ROOT, status=0):
        command = [sys.executable, "-m", "scrapy", *map(str, arguments)]
        command += ["-s", f"INDEX_DIR={self.index}"]
        completed = subprocess.run(
            command, cwd=cwd, env=self.env, capture_output=True, text=True, timeout=120
        )
        assert completed.returncode == status, completed.stderr
        return completed

    def run_own_spider(self, *arguments, **options):
        completed = self.run_command("runspider", self.module, *arguments, **options)
        assert "Traceback" not in completed.stderr, completed.stderr
        return completed.stderr


@pytest.fixture
def sitesift(tmp_path):
    with closing(ScrapyUser(tmp_path)) as user:
        yield user
