"""Look for a planted value in every file that a job with I/O encryption writes to local disk."""

import json

import javaproperties

JOB = """\
import contextlib, json, os, threading
from pathlib import Path
from pyspark import StorageLevel
from pyspark.sql import SparkSession

local = Path("local").absolute()
builder = SparkSession.builder.master("local[1]").config("spark.local.dir", str(local))
spark = builder.config("spark.io.encryption.enabled", "true").getOrCreate()
text = "concat('PLANTED', sha2(string(id), 256), md5(string(id))) text"
spark.range(0, 400_000, 1, 1).selectExpr("id", text).write.parquet("rows")
rows = spark.read.parquet("rows")


def files(name, frame):
    '''How many files it writes, and how many are readable. An open file outlasts its deletion.'''
    earlier, opened, done = set(local.rglob("*")), {}, threading.Event()

    def watch():
        is_last = False
        while not is_last:
            is_last = done.wait(0.005)
            found = {Path(folder, each) for folder, _, names in os.walk(local) for each in names}
            for path in found - earlier - opened.keys():
                with contextlib.suppress(OSError):
                    opened[path] = path.open("rb")

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    spark.sparkContext.setJobDescription(name)
    frame.write.format("noop").mode("append").save()
    done.set()
    watcher.join()
    return len(opened), sum(b"PLANTED" in file.read() for file in opened.values())


seen = {
    "shuffle": files("shuffle", rows.repartition(2, "id")),
    "sort": files("sort", rows.sortWithinPartitions("text")),
    "aggregate": files("aggregate", rows.groupBy("text").count()),
    "cache": files("cache", rows.where("id < 1000").persist(StorageLevel.DISK_ONLY)),
}
spark.conf.unset("spark.comet.maxTempDirectorySize")
spark.conf.set("spark.comet.shuffle.enabled", "true")
seen["native shuffle"] = files("native shuffle", rows.repartition(2, "id"))
spark.conf.set("spark.comet.exec.sort.enabled", "true")
seen["native sort"] = files("native sort", rows.sortWithinPartitions("text"))
Path("seen.json").write_text(json.dumps(seen))
"""
SETTINGS = (
    # Sorts and aggregates spill with so little memory.
    "spark.memory.offHeap.size=40m",
    "spark.buffer.pageSize=1m",
    "spark.comet.batchSize=1024",
    "spark.sql.shuffle.partitions=2",
    "spark.comet.exec.inMemoryCache.enabled=true",
    # Compression would hide the value too.
    "spark.comet.exec.inMemoryCache.compression.codec=none",
    "spark.shuffle.compress=false",
    "spark.shuffle.spill.compress=false",
)


def test_only_operators_that_the_job_itself_turns_on_write_readable_files(program):
    program.write("job.py", JOB)
    flags = ("--spark=4.1", "--engine=comet:1.2.0", *(f"--conf={each}" for each in SETTINGS))
    report = program.json("run", "job.py", *flags, "--format=conf:comet.conf", exit_code=1)
    seen = json.loads((program.folder / "seen.json").read_text())
    assert all(written for written, _ in seen.values()), seen
    readable = [name for name, (_, leaking) in seen.items() if leaking]
    failing = [
        query["name"]
        for query in report["queries"]
        if any(finding["rule"] == "unencrypted-files" for finding in query["findings"])
    ]
    assert readable == failing == ["native shuffle", "native sort"]
    saved = javaproperties.loads((program.folder / "comet.conf").read_text())
    assert saved["spark.io.encryption.enabled"] == "true"
    assert saved["spark.comet.shuffle.enabled"] == saved["spark.comet.exec.sort.enabled"] == "false"
