import asyncio
from contextlib import closing
from multiprocessing.connection import wait

from crawler.extract.formats import RawContent
from crawler.extract.pool import ExtractorPool, ShutdownError

SOURCE = RawContent("http://a.test/", "text/html", b"<title>Tides</title><p>High at noon.")


def test_closing_with_unread_results_fails_their_jobs_and_logs_no_error():
    async def run():
        errors, pool = [], ExtractorPool()
        asyncio.get_running_loop().set_exception_handler(lambda _, error: errors.append(error))
        assert (await pool.extract(SOURCE)).document.title == "Tides"
        job = asyncio.ensure_future(pool.extract(SOURCE))
        extractor = pool._extractors[0]
        async with asyncio.timeout(60):
            while not extractor.jobs or extractor._unsent:
                await asyncio.sleep(0)
        # Block the event loop until the result arrives, so that it stays unread.
        assert wait([extractor._socket], 60)
        pool.close()
        await asyncio.wait([job], timeout=60)
        return errors, type(job.exception())

    assert asyncio.run(run()) == ([], ShutdownError)


def test_results_are_not_batched_by_default(monkeypatch):
    monkeypatch.setattr("crawler.extract.pool._BATCH_SECONDS", 3600)
    large_source = RawContent(
        "http://a.test/", "text/html", b"<title>Tides</title>" + b"<p>high" * 5000
    )

    async def run():
        with closing(ExtractorPool()) as pool:
            return await asyncio.wait_for(
                asyncio.gather(*map(pool.extract, [large_source] * 30)), 60
            )

    assert [page.document.title for page in asyncio.run(run())] == ["Tides"] * 30
