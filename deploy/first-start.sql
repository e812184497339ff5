-- Run once, by the PostgreSQL image. The generated password passes to an ordinary role, and the superuser is left
-- with none, so it can sign in only from inside that container.
\getenv password POSTGRES_PASSWORD
CREATE ROLE tierline LOGIN PASSWORD :'password';
CREATE DATABASE tierline OWNER tierline;
ALTER ROLE postgres PASSWORD NULL;
