"""Speed measurements and accuracy campaigns, and the known answers that the tests share."""
