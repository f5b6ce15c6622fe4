"""The translation of S3A's settings to Arrow's options. No request is sent."""

import pytest

from sparkutils.storage.s3 import build_s3_options

ROLE = {
    "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider",
    "fs.s3a.assumed.role.arn": "arn:aws:iam::1:role/r",
}


@pytest.fixture(autouse=True)
def _mock_region_lookup(monkeypatch):
    def resolve_region(bucket):
        if bucket == "unreachable":
            raise OSError("timed out")
        return "ap-south-1"

    monkeypatch.setattr("pyarrow.fs.resolve_s3_region", resolve_region)


@pytest.mark.parametrize(
    ("configuration", "expected"),
    [
        (
            {"fs.s3a.endpoint": "one", "fs.s3a.bucket.b.endpoint": "two", "fs.s3a.bucket.c.endpoint.region": "c"},
            {"endpoint_override": "https://two", "region": "us-east-1", "force_virtual_addressing": False},
        ),
        (
            {"fs.s3a.endpoint": "s3.eu-west-2.amazonaws.com", "AWS_REGION": "us-west-1"},
            {"region": "eu-west-2", "force_virtual_addressing": True},
        ),
        ({"fs.s3a.endpoint": "bucket.vpce-1a-2b.s3.us-gov-east-1.vpce.amazonaws.com"}, {"region": "us-gov-east-1"}),
        ({"fs.s3a.endpoint": "s3.amazonaws.com"}, {"endpoint_override": None, "region": "ap-south-1"}),
        ({"AWS_REGION": "us-west-1"}, {"endpoint_override": None, "region": "ap-south-1"}),
        ({"AWS_REGION": "cn-north-1"}, {"region": "cn-north-1"}),
        ({"AWS_REGION": "garage", "AWS_ENDPOINT_URL": "http://h"}, {"region": "garage"}),
        ({"fs.s3a.path.style.access": "true"}, {"endpoint_override": "https://s3.ap-south-1.amazonaws.com"}),
        ({"fs.s3a.encryption.algorithm": "AES256"}, {"endpoint_override": None}),
        (
            {"fs.s3a.encryption.algorithm": "SSE-KMS", "fs.s3a.bucket.b.encryption.algorithm": ""},
            {"region": "ap-south-1"},
        ),
        (ROLE | {"fs.s3a.assumed.role.external.id": "x"}, {"role_arn": "arn:aws:iam::1:role/r", "external_id": "x"}),
        (
            {"fs.s3a.endpoint": "h", "fs.s3a.connection.ssl.enabled": "false", "fs.s3a.path.style.access": "false"},
            {"endpoint_override": "http://h", "force_virtual_addressing": True},
        ),
        (
            {"fs.s3a.access.key": "k", "fs.s3a.secret.key": "s", "AWS_SESSION_TOKEN": "of another key"},
            {"access_key": "k", "secret_key": "s", "session_token": None},
        ),
    ],
)
def test_s3_settings_follow_s3a(configuration, expected):
    assert expected.items() <= build_s3_options("b", configuration).items()


def test_failed_lookup_uses_default_region():
    assert build_s3_options("unreachable", {"AWS_REGION": "us-west-1"})["region"] == "us-west-1"


@pytest.mark.parametrize(
    ("configuration", "message"),
    [
        ({"fs.s3a.encryption.algorithm": "SSE-KMS"}, "fs.s3a.encryption.algorithm is SSE-KMS"),
        ({"fs.s3a.bucket.b.server-side-encryption-algorithm": "SSE-C"}, "is SSE-C"),
        ({"fs.s3a.encryption.algorithm": "AES256", "fs.s3a.endpoint": "h"}, "is AES256"),
        (ROLE | {"fs.s3a.assumed.role.arn": ""}, "requires fs.s3a.assumed.role.arn"),
        (ROLE | {"fs.s3a.assumed.role.policy": "{}"}, "with fs.s3a.assumed.role.policy"),
        (ROLE | {"fs.s3a.access.key": "k"}, "with fs.s3a.access.key"),
        (ROLE | {"fs.s3a.endpoint": "h"}, "other than Amazon's"),
    ],
)
def test_unsupported_setting_is_rejected(configuration, message):
    with pytest.raises(ValueError, match=message):
        build_s3_options("b", configuration)
