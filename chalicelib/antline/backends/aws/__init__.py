"""DynamoDB as the table, and SQS as the queue."""

from antline.backends.aws.deployment import Deployment
from antline.backends.aws.dynamodb import DynamoTable
from antline.backends.aws.sqs import SqsQueue
from antline.backends.ports import Backend


def connect(store: str) -> Backend:
    deployment = Deployment.at(store)
    return Backend(
        deployment.store,
        DynamoTable(deployment),
        SqsQueue(deployment),
        shared=True,
        stage=deployment.stage,
        lease=60_000,
        # A tick comes once a minute, and may be up to a minute late.
        grace=150_000,
        longest=840_000,  # Lambda's 15 minutes, less the worker's own overhead.
        horizon=120_000,
        poll=1_000,
    )
