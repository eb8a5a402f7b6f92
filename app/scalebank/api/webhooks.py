from scalebank.api.dependencies import Calling, Paged
from scalebank.api.routing import router_for
from scalebank.contract.base import Page
from scalebank.contract.webhooks import (
    Delivery,
    NewRedelivery,
    NewWebhook,
    Redelivery,
    SecretRotation,
    Webhook,
    WebhookChange,
    WebhookWithSecret,
)
from scalebank.services import webhooks

router = router_for("webhooks", "/v1/banks/{bank}/webhooks")


@router.post("", status_code=201)
def create_webhook(call: Calling, bank: str, request: NewWebhook) -> WebhookWithSecret:
    """Each change is sent at least once, signed to the Standard Webhooks specification."""
    return webhooks.create(call, bank, request)


@router.get("")
def list_webhooks(call: Calling, bank: str, paging: Paged) -> Page[Webhook]:
    return webhooks.listed(call, bank, paging)


@router.get("/{key}")
def get_webhook(call: Calling, bank: str, key: str) -> Webhook:
    return webhooks.get_webhook(call, bank, key)


@router.patch("/{key}")
def change_webhook(call: Calling, bank: str, key: str, request: WebhookChange) -> Webhook:
    """Enable or disable a webhook."""
    return webhooks.change_webhook(call, bank, key, request)


@router.post("/{key}/rotate-secret")
def rotate_webhook_secret(
    call: Calling, bank: str, key: str, request: SecretRotation | None = None
) -> WebhookWithSecret:
    """Replace the signing secret. During the overlap, each request carries both signatures."""
    return webhooks.rotate_secret(call, bank, key, request or SecretRotation())


@router.post("/{key}/redeliver")
def redeliver_events(call: Calling, bank: str, key: str, request: NewRedelivery | None = None) -> Redelivery:
    """Send one change again, or every change whose last attempt failed."""
    return webhooks.redeliver_events(call, bank, key, request or NewRedelivery())


@router.delete("/{key}", status_code=204)
def remove_webhook(call: Calling, bank: str, key: str) -> None:
    webhooks.remove(call, bank, key)


@router.get("/{key}/deliveries")
def list_deliveries(call: Calling, bank: str, key: str, paging: Paged) -> Page[Delivery]:
    """Each attempt, newest first."""
    return webhooks.deliveries(call, bank, key, paging)
