"""The operations on domains, their tags and their types."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fdlsim.swf.service.coordination import Coordinator
from fdlsim.swf.service.errors import Fault, Members, invalid, present, unknown
from fdlsim.swf.service.paging import Listing
from fdlsim.swf.service.polling import PolledHost
from fdlsim.swf.service.quotas import MOST_DOMAIN_TAGS
from fdlsim.swf.service.registry import ACTIVITY, WORKFLOW, Domain, Type
from fdlsim.swf.service.rules import check_members, check_name, check_whole

ACCOUNT = "123456789012"


def register_domain(host: PolledHost, request: Members) -> None:
    """``request`` also holds the caller's ``region``, for the ARN."""
    name, retention = request["name"], request["workflowExecutionRetentionPeriodInDays"]
    check_name("name", name)
    if name != name.strip():
        raise invalid(f"name is {name!r}, but must not begin or end with whitespace")
    check_whole("workflowExecutionRetentionPeriodInDays", retention, 0, 90, or_none=True)
    if name in host.domains:
        raise Fault("DomainAlreadyExistsFault", name)
    if len(host.domains) >= host.quotas.domains:
        raise Fault("LimitExceededFault", f"The account has its {host.quotas.domains} domains")
    arn = f"arn:aws:swf:{request['region']}:{ACCOUNT}:/domain/{name}"
    domain = Domain(name, retention, request.get("description"), arn)
    _tag(domain, request.get("tags", []))
    host.domains[name] = domain


def deprecate_domain(host: PolledHost, request: Members) -> None:
    domain = host.domain(request["name"])
    if domain.deprecated:
        raise Fault("DomainDeprecatedFault", domain.name)
    domain.deprecated = True
    for types in domain.types.values():
        for type in types.values():
            if type.deprecated is None:
                type.deprecated = host.clock.now


def undeprecate_domain(host: PolledHost, request: Members) -> None:
    domain = host.domain(request["name"])
    if not domain.deprecated:
        raise Fault("DomainAlreadyExistsFault", domain.name)
    domain.deprecated = False


def describe_domain(host: PolledHost, request: Members) -> Members:
    domain = host.domain(request["name"])
    configuration = {"workflowExecutionRetentionPeriodInDays": domain.retention}
    return {"domainInfo": _domain_info(domain), "configuration": configuration}


def list_domains(host: PolledHost, request: Members) -> Listing:
    infos = (_domain_info(host.domains[name]) for name in sorted(host.domains))
    return Listing("domainInfos", [info for info in infos if info["status"] == request["registrationStatus"]])


def _domain_info(domain: Domain) -> Members:
    return present(name=domain.name, status=_status(domain.deprecated), description=domain.description, arn=domain.arn)


def _status(deprecated: bool) -> str:
    return "DEPRECATED" if deprecated else "REGISTERED"


def _resource(host: PolledHost, request: Members) -> Domain:
    for domain in host.domains.values():
        if domain.arn == request["resourceArn"]:
            return domain
    raise unknown(f"Unknown resource: {request['resourceArn']}")


def _tag(domain: Domain, tags: list[Members]) -> None:
    merged = domain.tags | {tag["key"]: tag.get("value") for tag in tags}
    if len(merged) > MOST_DOMAIN_TAGS:
        raise Fault("TooManyTagsFault", f"A domain may have {MOST_DOMAIN_TAGS} tags, not {len(merged)}")
    domain.tags = merged


def tag_resource(host: PolledHost, request: Members) -> None:
    _tag(_resource(host, request), request["tags"])


def untag_resource(host: PolledHost, request: Members) -> None:
    domain = _resource(host, request)
    domain.tags = {key: value for key, value in domain.tags.items() if key not in request["tagKeys"]}


def list_tags(host: PolledHost, request: Members) -> Members:
    return {"tags": [present(key=key, value=value) for key, value in _resource(host, request).tags.items()]}


def register_type(kind: str, host: PolledHost, request: Members) -> None:
    check_name("name", request["name"])
    check_name("version", request["version"])
    check_members(request)
    defaults = {member: value for member, value in request.items() if member.startswith("default")}
    type = Type(kind, request["name"], request["version"], defaults, host.clock.now, request.get("description"))
    if kind == WORKFLOW:
        type.runner = Coordinator(host, type.name)
    host.domain(request["domain"]).register(type, host.quotas.types)


def _member(kind: str) -> str:
    return f"{kind.lower()}Type"


def deprecate_type(kind: str, host: PolledHost, request: Members) -> None:
    host.domain(request["domain"]).usable(kind, request[_member(kind)]).deprecated = host.clock.now


def undeprecate_type(kind: str, host: PolledHost, request: Members) -> None:
    domain = host.domain(request["domain"])
    type = domain.find(kind, request[_member(kind)])
    domain.check_active()
    if type.deprecated is None:
        raise Fault("TypeAlreadyExistsFault", str(type))
    type.deprecated = None


def delete_type(kind: str, host: PolledHost, request: Members) -> None:
    domain = host.domain(request["domain"])
    type = domain.find(kind, request[_member(kind)])
    if type.deprecated is None:
        raise Fault("TypeNotDeprecatedFault", str(type))
    del domain.types[kind][type.name, type.version]


def describe_type(kind: str, host: PolledHost, request: Members) -> Members:
    type = host.domain(request["domain"]).find(kind, request[_member(kind)])
    return {"typeInfo": _type_info(host, type), "configuration": type.defaults}


def list_types(kind: str, host: PolledHost, request: Members) -> Listing:
    types = host.domain(request["domain"]).types[kind]
    infos = (_type_info(host, types[key]) for key in sorted(types) if request.get("name") in (None, key[0]))
    return Listing("typeInfos", [info for info in infos if info["status"] == request["registrationStatus"]])


def _type_info(host: PolledHost, type: Type) -> Members:
    return {_member(type.kind): type.key} | present(
        status=_status(type.deprecated is not None),
        description=type.description,
        creationDate=host.timestamp(type.created),
        deprecationDate=None if type.deprecated is None else host.timestamp(type.deprecated),
    )


_ON_TYPES: dict[str, Callable[[str, PolledHost, Members], Any]] = {
    "Register{}Type": register_type,
    "Deprecate{}Type": deprecate_type,
    "Undeprecate{}Type": undeprecate_type,
    "Delete{}Type": delete_type,
    "Describe{}Type": describe_type,
    "List{}Types": list_types,
}
OPERATIONS: dict[str, Callable[[PolledHost, Members], Any]] = {
    "RegisterDomain": register_domain,
    "DeprecateDomain": deprecate_domain,
    "UndeprecateDomain": undeprecate_domain,
    "DescribeDomain": describe_domain,
    "ListDomains": list_domains,
    "TagResource": tag_resource,
    "UntagResource": untag_resource,
    "ListTagsForResource": list_tags,
    **{name.format(kind): partial(do, kind) for name, do in _ON_TYPES.items() for kind in (WORKFLOW, ACTIVITY)},
}
