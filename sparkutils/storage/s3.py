"""Opens S3 buckets with Arrow, using the settings of Hadoop's S3A connector and the `AWS_*` variables."""

import logging
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from pyarrow import fs

from sparkutils.errors import redact_credentials

logger = logging.getLogger(__name__)

SETTING_PREFIX = "fs.s3a."
_AWS_REGION_OF_HOST = re.compile(r"\.([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.com")
_ISOLATED_REGION_PREFIXES = "cn-", "us-gov-", "us-iso", "eu-iso", "eusc-"  # Partitions with their own bucket names.
_ENCRYPTION_SETTINGS = "encryption.algorithm", "server-side-encryption-algorithm"
_UNSUPPORTED_ROLE_SETTINGS = "assumed.role.policy", "assumed.role.sts.endpoint", "access.key"


def connect(bucket: str, settings: Mapping[str, str]) -> fs.FileSystem:
    """Return the file system for `bucket`. The arguments and errors are those of `build_s3_options`."""
    options = build_s3_options(bucket, settings)
    endpoint = redact_credentials(options["endpoint_override"] or "Amazon")
    logger.info("bucket %s: endpoint %s, region %s", bucket, endpoint, options["region"])
    return fs.S3FileSystem(allow_delayed_open=True, **options)  # A small file is then one request.


def build_s3_options(bucket: str, settings: Mapping[str, str]) -> dict[str, Any]:
    """Translate `settings` to the arguments of Arrow's `S3FileSystem`.

    As in S3A, per-bucket settings take precedence over global ones, and those over environment variables.

    Args:
        bucket: The bucket's name.
        settings: Hadoop settings and environment variables by name.

    Returns:
        The keyword arguments.

    Raises:
        ValueError: A setting requests encryption or credentials that Arrow cannot provide.
        OSError: No region is configured, and Amazon did not report the bucket's.
    """
    s3a = {
        name.removeprefix(prefix): value.strip()
        for prefix in (SETTING_PREFIX, f"{SETTING_PREFIX}bucket.{bucket}.")
        for name, value in settings.items()
        if name.startswith(prefix)
    }
    scheme = "http" if s3a.get("connection.ssl.enabled", "").lower() == "false" else "https"
    endpoint = s3a.get("endpoint") or settings.get("AWS_ENDPOINT_URL")
    if endpoint and "://" not in endpoint:
        endpoint = f"{scheme}://{endpoint}"
    if endpoint and urlsplit(endpoint).hostname == "s3.amazonaws.com":  # This means the bucket's region.
        endpoint = None
    region_match = _AWS_REGION_OF_HOST.search(endpoint or "")
    is_amazon = bool(region_match or not endpoint)
    _check_encryption(bucket, s3a, is_amazon=is_amazon)
    credentials = _select_credentials(s3a, settings, is_amazon=is_amazon)

    default_region = settings.get("AWS_REGION") or settings.get("AWS_DEFAULT_REGION")
    region = s3a.get("endpoint.region") or (region_match and region_match[1])
    region = region or ((default_region or "us-east-1") if endpoint else _resolve_region(bucket, default_region))
    # Servers other than Amazon's rarely have a host name per bucket, so they default to path-style access.
    path_style = s3a.get("path.style.access", "").lower() or ("false" if is_amazon else "true")
    if path_style == "true" and not endpoint:
        endpoint = f"https://s3.{region}.amazonaws.com"  # Arrow uses path style only with an endpoint.
    return {
        "endpoint_override": endpoint,
        "region": region,
        "force_virtual_addressing": path_style == "false",
        **credentials,
    }


def _resolve_region(bucket: str, default_region: str | None) -> str:
    """Return the region of an Amazon `bucket`, which need not be the client's `default_region`."""
    if default_region and default_region.startswith(_ISOLATED_REGION_PREFIXES):
        return default_region
    try:
        return str(fs.resolve_s3_region(bucket))
    except OSError:
        if not default_region:
            raise
        return default_region  # A private network may reach only its own region.


def _check_encryption(bucket: str, s3a: Mapping[str, str], *, is_amazon: bool) -> None:
    """Raise `ValueError` if `s3a` requests encryption, since Arrow sends no encryption headers."""
    for name in _ENCRYPTION_SETTINGS:
        # Amazon encrypts every new object, with AES256 unless the bucket has another default.
        if (algorithm := s3a.get(name)) and not (is_amazon and algorithm == "AES256"):
            raise ValueError(
                f"{SETTING_PREFIX}{name} is {algorithm}, which is not supported: enable default encryption on the "
                f"bucket, and set {SETTING_PREFIX}bucket.{bucket}.{name} to an empty value"
            )


def _select_credentials(s3a: Mapping[str, str], settings: Mapping[str, str], *, is_amazon: bool) -> dict[str, Any]:
    provider = s3a.get("aws.credentials.provider", "")
    if provider.endswith("AnonymousAWSCredentialsProvider"):
        return {"anonymous": True}
    if "AssumedRoleCredentialProvider" in provider:
        return _build_role_options(s3a, is_amazon=is_amazon)
    # A key, its secret and its token are valid only together, so they must come from the same source.
    credentials = [s3a.get(name) for name in ("access.key", "secret.key", "session.token")]
    if not credentials[0]:
        credentials = [settings.get(f"AWS_{name}") for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
    names = "access_key", "secret_key", "session_token"
    return {name: value or None for name, value in zip(names, credentials, strict=True)}


def _build_role_options(s3a: Mapping[str, str], *, is_amazon: bool) -> dict[str, Any]:
    """Return the options that assume a role. Arrow requests it from Amazon, with each node's default credentials."""
    if not s3a.get("assumed.role.arn"):
        raise ValueError(f"AssumedRoleCredentialProvider requires {SETTING_PREFIX}assumed.role.arn")
    unsupported = [SETTING_PREFIX + name for name in _UNSUPPORTED_ROLE_SETTINGS if s3a.get(name)]
    if unsupported or not is_amazon:
        cause = unsupported[0] if unsupported else "an endpoint other than Amazon's"
        raise ValueError(
            f"{SETTING_PREFIX}assumed.role.arn is not supported together with {cause}: assume the role beforehand, "
            "and pass its access key, secret key and session token"
        )
    return {
        "role_arn": s3a["assumed.role.arn"],
        "session_name": s3a.get("assumed.role.session.name") or "corpusvec",
        "external_id": s3a.get("assumed.role.external.id") or None,
    }
