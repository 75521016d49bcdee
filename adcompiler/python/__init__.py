"""Facts about Python source and its data model, which regions and twins both follow."""
