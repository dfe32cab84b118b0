from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0006_replies"),
    ]

    operations = [
        migrations.AddField(
            model_name="draftitem",
            name="imported",
            field=models.JSONField(default=dict),
        ),
    ]
