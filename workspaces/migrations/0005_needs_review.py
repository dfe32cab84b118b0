from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0004_version_coverage"),
    ]

    operations = [
        migrations.AlterField(
            model_name="version",
            name="checks",
            field=models.CharField(
                choices=[
                    ("running", "Running"),
                    ("passed", "Passed"),
                    ("failed", "Failed"),
                    ("error", "Error"),
                    ("needs_review", "Needs Review"),
                    ("unverified", "Unverified"),
                    ("deferred", "Deferred"),
                ],
                max_length=12,
            ),
        ),
    ]
