"""The sidebar of a workspace, and the tabs within its entries."""

from dataclasses import dataclass, field

from workspaces.models import Role


@dataclass(frozen=True)
class Entry:
    label: str
    route: str  # The name of its URL, and of its first tab's.
    icon: str = ""
    tabs: tuple["Entry", ...] = ()
    role: Role = field(default=Role.VIEWER, kw_only=True)

    def holds(self, route: str) -> bool:
        return route == self.route or any(tab.route == route for tab in self.tabs)


SIDEBAR: dict[str, tuple[Entry, ...]] = {
    "": (Entry("Overview", "overview", "dashboard"),),
    "Context": (
        Entry("Prompt", "prompt", "edit_note"),
        Entry("Skills", "skills", "school"),
        Entry("Catalog", "catalog", "database"),
        Entry("Row security", "row_security", "shield_lock"),
        Entry("End users", "end_users", "group"),
        Entry("Validators", "validators", "verified"),
    ),
    "Chat": (
        Entry("Playground", "playground", "forum", role=Role.EDITOR),
        Entry("Chat history", "chat_history", "history"),
        Entry(
            "Feedback",
            "inbox",
            "thumbs_up_down",
            (Entry("Inbox", "inbox"), Entry("Graders", "graders"), Entry("Quality", "quality")),
        ),
    ),
    "Test & Ship": (
        Entry(
            "Tests",
            "cases",
            "checklist",
            (
                Entry("Test cases", "cases"),
                Entry("Run history", "runs"),
                Entry("Evaluator", "evaluator"),
            ),
        ),
        Entry(
            "Audit",
            "audit",
            "troubleshoot",
            (Entry("Suite", "audit"), Entry("Coverage", "coverage")),
        ),
        Entry("Versions", "versions", "layers"),
        Entry("Environments", "environments", "rocket_launch"),
    ),
    "Improve": (
        Entry("Builder", "builder", "construction", role=Role.EDITOR),
        Entry("Proposals", "proposals", "lightbulb"),
        Entry("Reviews", "reviews", "fact_check"),
    ),
    " ": (
        Entry(
            "Settings",
            "warehouse_settings",
            "settings",
            (
                Entry("Warehouse", "warehouse_settings"),
                Entry("Agent", "agent_settings"),
                Entry("AI models", "model_settings"),
                Entry("Members", "members"),
                Entry("CI", "ci_settings"),
                Entry("Gate", "gate_settings"),
                Entry("Privacy", "privacy_settings"),
                Entry("Audit log", "audit_log", role=Role.ADMIN),
                Entry("Workspace", "workspace_settings"),
            ),
        ),
    ),
}
