"""Makes the calls listed in its second argument with boto3, and prints their results as JSON."""

import json
import sys

import boto3

sqs = boto3.client("sqs", endpoint_url=sys.argv[1])
results = [getattr(sqs, name)(**parameters) for name, parameters in json.loads(sys.argv[2])]
print(json.dumps(results))
