from pyspark.sql import functions as f


@f.udf
def device(agent):
    return "phone" if "iPhone" in agent or "Android" in agent else "desktop"


@f.udf
def email_domain(email):
    return email.rpartition("@")[2]


def revenue_by_country(orders, customers):
    return orders.join(customers, "customer").groupBy("country").agg(f.sum("amount").alias("total"))


def orders_by_device(orders):
    return orders.withColumn("device", device("agent")).groupBy("device").count()


def top_domains(customers):
    domains = customers.select(
        "customer",
        email_domain("email").alias("domain"),
    )
    return domains.groupBy("domain").count().orderBy(f.desc("count"), "domain")
