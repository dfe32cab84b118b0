from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0003_retests"),
    ]

    operations = [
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
