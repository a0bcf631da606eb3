"""An S3 server on loopback. It checks the signature of each request."""

import json
import os
import sys

import boto3

from wakeline.localstack.child import Child
from wakeline.localstack.ports import free_port
from wakeline.localstack.servers import accepts

_ALL = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}


class S3(Child):
    def __init__(self, folder):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "moto.server", "--host=127.0.0.1", f"--port={port}"]
        # The three requests that make our user are the only ones that need no credentials.
        variables = {"PATH": os.environ["PATH"], "INITIAL_NO_AUTH_ACTION_COUNT": "3"}
        log = folder / "s3.log"
        super().__init__("s3", command, log, environment=variables, is_ready=lambda: accepts(port))
        self.key, self.secret = "none", "none"

    def start(self):
        super().start()
        users = self._client("iam")
        users.create_user(UserName="test")
        users.put_user_policy(UserName="test", PolicyName="all", PolicyDocument=json.dumps(_ALL))
        made = users.create_access_key(UserName="test")["AccessKey"]
        self.key, self.secret = made["AccessKeyId"], made["SecretAccessKey"]
        self.client = self._client("s3")

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def buckets(self):
        return {each["Name"] for each in self.client.list_buckets()["Buckets"]}

    def _client(self, service):
        session = boto3.Session(self.key, self.secret, region_name="us-east-1")
        return session.client(service, endpoint_url=self.url)
