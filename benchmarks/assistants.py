"""The MCP tools through the SDK's client on stdio: `assistants.py [answers] [latency]`.

It reuses the indexes that an earlier run left in the work directory.
"""

import asyncio
import json
import os
import random
import sys
import time
from statistics import mean, median, quantiles

from common import (
    DATA,
    JUDGED_SITES,
    SITES,
    SITESIFT,
    WORK_DIRECTORY,
    iter_stored_pages,
    print_table,
    run_sitesift,
)
from mcp import Client, StdioServerParameters
from relevance import load_judgments

CALL_COUNT = 500


def ensure_index(name, seed):
    directory = WORK_DIRECTORY / name
    if not directory.exists():
        run_sitesift("crawl", seed, "--index", directory)
    return directory


def create_client(directory):
    arguments = ["mcp", "--index", str(directory)]
    return Client(StdioServerParameters(command=SITESIFT, args=arguments, env=dict(os.environ)))


async def call_tool(client, name, arguments):
    result = await client.call_tool(name, arguments)
    if result.is_error:
        sys.exit(f"{name}({arguments}) failed: {result.content[0].text}")
    return result


async def measure_answers():
    if not (DATA / "questions").exists():
        sys.exit(f"{DATA / 'questions'} is missing. Set SITESIFT_DATA.")
    found, text_sizes, json_sizes = [], [], []
    async with create_client(ensure_index("judged-python", JUDGED_SITES["python"])) as client:
        for query, grades in load_judgments("questions"):
            result = await call_tool(client, "search", {"query": query})
            reply = result.structured_content
            found.append(any(hit["url"].partition("#")[0] in grades for hit in reply["hits"]))
            text_sizes.append(len(result.content[0].text))
            json_sizes.append(len(json.dumps(reply, ensure_ascii=False, separators=(",", ":"))))
    sizes = [f"{median(sizes):,.0f} ({max(sizes):,})" for sizes in (text_sizes, json_sizes)]
    print_table(
        ["questions", "right page in 5 hits", "characters of text, median (max)", "of JSON"],
        [[len(found), f"{sum(found)} ({mean(found):.1%})", *sizes]],
    )


async def measure_latency():
    """Each page is read once, so no call is served from the Markdown cache."""
    from speed import sample_queries  # imports the peers, which `answers` does not need

    directory, rng = ensure_index("assistants-jdk", SITES["jdk"]), random.Random(1)
    pages = rng.sample(list(iter_stored_pages(directory)), CALL_COUNT)
    queries = sample_queries(pages, rng, CALL_COUNT, (1, 2, 3))
    calls = {
        "search": [{"query": query} for query in queries],
        "read_page": [{"url": url} for url, _, _ in pages],
    }
    rows = []
    async with create_client(directory) as client:
        for name, argument_sets in calls.items():
            times = []
            for arguments in argument_sets:
                started = time.perf_counter()
                await call_tool(client, name, arguments)
                times.append((time.perf_counter() - started) * 1000)
            p95 = quantiles(times, n=20)[-1]
            rows.append([name, f"{median(times):.1f} ms", f"{p95:.1f} ms", "20 ms"])
    print_table(["tool, on jdk", "median", "95th percentile", "target for the median"], rows)


if __name__ == "__main__":
    measurements = {"answers": measure_answers, "latency": measure_latency}
    for name in sys.argv[1:] or measurements:
        asyncio.run(measurements[name]())
