"""The CloudFormation stacks in a project's infra/ folder."""

import time
from pathlib import Path
from typing import Any

from antline.backends.aws.deployment import Deployment
from antline.backends.aws.service import Rejected, Service
from antline.errors import Invalid, Refused

POLL_SECONDS = 2
PATIENCE_SECONDS = 30


class Stack:
    """`ledger` or `queues`."""

    def __init__(self, deployment: Deployment, kind: str) -> None:
        self.name = deployment.resource(kind).replace("_", "-")
        self._kind = kind
        self._deployment = deployment
        self._cloudformation = Service("cloudformation", deployment, PATIENCE_SECONDS)

    def exists(self) -> bool:
        """Whether there is one to update. What a failed creation left is cleared away first."""
        stack = self._settle()
        if stack and stack["StackStatus"] == "ROLLBACK_COMPLETE":
            self.delete()
            return False
        return stack is not None

    def apply(self, project: Path) -> dict[str, str]:
        """Create or update it, wait, and return its outputs."""
        path = project / "infra" / f"{self._kind}.yaml"
        try:
            template = path.read_text("utf-8-sig")
        except (OSError, ValueError) as error:
            raise Invalid(f"{path} cannot be read. Copy it from a new project.") from error
        changed = True
        try:
            self._cloudformation.call(
                "update_stack" if self.exists() else "create_stack",
                StackName=self.name,
                TemplateBody=template,
                Parameters=[{"ParameterKey": "Name", "ParameterValue": self._deployment.name}],
            )
        except Rejected as error:
            if changed := "No updates are to be performed" not in str(error):
                raise
        stack = self._settle() or {}
        if changed and stack.get("StackStatus") not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
            raise self._failure()
        return {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", [])}

    def delete(self) -> None:
        if self._settle():
            self._cloudformation.call("delete_stack", StackName=self.name)
            if self._settle():
                raise self._failure()

    def _settle(self) -> dict[str, Any] | None:
        """The stack, if there is one, once CloudFormation has stopped working on it."""
        while True:
            try:
                reply = self._cloudformation.call("describe_stacks", StackName=self.name)
            except Rejected as error:
                if "does not exist" in str(error):
                    return None
                raise
            stack: dict[str, Any] = reply["Stacks"][0]
            status = stack["StackStatus"]
            # A stack under review waits for a person, however long that takes.
            if not status.endswith("_IN_PROGRESS") or status == "REVIEW_IN_PROGRESS":
                return stack
            time.sleep(POLL_SECONDS)

    def _failure(self) -> Refused:
        reasons = []
        for event in self._cloudformation.listing(
            "describe_stack_events", "StackEvents", StackName=self.name
        ):
            reason = event.get("ResourceStatusReason", "")
            if reason == "User Initiated":
                break  # Events come newest first, and this one began the change.
            if event["ResourceStatus"].endswith("_FAILED"):
                reasons.append(f"{event['LogicalResourceId']}: {reason}")
        lines = [f"CloudFormation could not change the stack {self.name}.", *reversed(reasons)]
        return Refused("\n".join([*lines, "Correct that, and run the command again."]))
