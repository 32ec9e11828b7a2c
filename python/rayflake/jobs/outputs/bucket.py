"""An output folder in S3, read with the user's own AWS login."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from rayflake.jobs.outputs.files import File, Receive
from rayflake_core.errors import UserError

_FILES_AT_ONCE = 6
# boto3 takes ten parts of each at once.
_CONFIG = Config(max_pool_connections=10 * _FILES_AT_ONCE, connect_timeout=10, retries={"mode": "standard"})


class Bucket:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._name, _, self._prefix = f"{folder}/".removeprefix("s3://").partition("/")
        with self._explaining():
            self._client = boto3.Session().client("s3", config=_CONFIG)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # ValueError is for an address that is not one. The faults of a transfer have no common base.
            is_transfers = type(error).__module__ == "s3transfer.exceptions"
            if not (is_transfers or isinstance(error, BotoCoreError | ClientError | ValueError)):
                raise
            raise UserError(
                f"{self._folder} can't be read: {error}\nrayflake uses this machine's AWS login, as `aws s3 ls` does. "
                "AWS_PROFILE chooses one, and AWS_ENDPOINT_URL another server."
            ) from None

    def files(self) -> list[File]:
        with self._explaining():
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._name, Prefix=self._prefix)
            return [
                File(each["Key"].removeprefix(self._prefix), each["Size"], int(each["LastModified"].timestamp() * 1e9))
                for page in pages
                for each in page.get("Contents", [])
                # pyarrow marks each folder so.
                if not each["Key"].endswith("/")
            ]

    def send(self, files: Sequence[File], receive: Receive) -> None:
        def fetch(file: File) -> None:
            with suppress(FileNotFoundError), receive(file) as (stream, count):
                try:
                    self._client.download_fileobj(self._name, self._prefix + file.name, stream, Callback=count)
                except ClientError as error:
                    if error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                        raise FileNotFoundError from None
                    raise

        pool = ThreadPoolExecutor(_FILES_AT_ONCE)
        try:
            with self._explaining():
                list(pool.map(fetch, files))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
