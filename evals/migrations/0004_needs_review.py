from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0003_retests"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="execution_reason",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AlterField(
            model_name="deployment",
            name="status",
            field=models.CharField(
                choices=[
                    ("running", "Running"),
                    ("deployed", "Deployed"),
                    ("failed", "Failed"),
                    ("error", "Error"),
                    ("needs_review", "Needs Review"),
                    ("superseded", "Superseded"),
                    ("blocked", "Blocked"),
                    ("requested", "Requested"),
                ],
                max_length=12,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="excused_reviews",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="needs_review",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("passed", "Passed"),
                    ("failed", "Failed"),
                    ("error", "Error"),
                    ("needs_review", "Needs review"),
                ],
                default="pending",
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="result",
            name="outcome",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("passed", "Passed"),
                    ("failed", "Failed"),
                    ("error", "Error"),
                    ("needs_review", "Needs review"),
                ],
                default="pending",
                max_length=12,
            ),
        ),
    ]
