"""A function's secret environment, kept in SSM: one parameter for each variable.

Lambda's own environment would show in the console, and Chalice would need it in config.json.
"""

from antline.backends.aws.deployment import Deployment
from antline.backends.aws.service import Service

ADMIN_TOKEN, BRIDGE_TOKEN = "ANTLINE_ADMIN_TOKEN", "ANTLINE_BRIDGE_TOKEN"


class Variables:
    def __init__(self, deployment: Deployment, function: str) -> None:
        self.path = deployment.variables(function)
        self._ssm = Service("ssm", deployment)

    def read(self) -> dict[str, str]:
        parameters = self._ssm.listing(
            "get_parameters_by_path", "Parameters", Path=self.path, WithDecryption=True
        )
        return {each["Name"].rpartition("/")[2]: each["Value"] for each in parameters}

    def write(self, name: str, value: str) -> None:
        self._ssm.call(
            "put_parameter",
            Name=f"{self.path}/{name}",
            Value=value,
            Type="SecureString",
            Tier="Intelligent-Tiering",  # Free up to 4 KB, and it still takes 8 KB.
            Overwrite=True,
        )

    def delete(self, name: str) -> None:
        self._ssm.call("delete_parameter", Name=f"{self.path}/{name}")
