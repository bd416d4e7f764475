# PostgreSQL and Vault. The tests start private servers of both.
apt_install postgresql-15
conda_install vault=2.0.1
