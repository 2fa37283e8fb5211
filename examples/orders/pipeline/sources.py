import json

AGENTS = ("Mozilla/5.0 (iPhone)", "Mozilla/5.0 (Linux; Android 14)", "Mozilla/5.0 (Windows NT)")
CUSTOMERS = 20_000


def orders(spark, folder):
    schema = "customer long, amount double, agent string"
    return spark.read.schema(schema).json(str(folder / "orders.json"))


def customers(spark, folder):
    table = spark.read.csv(str(folder / "customers.csv"), header=True, inferSchema=True)
    return table.cache()


def make_input(folder, orders):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "orders.json").open("w") as file:
        for n in range(orders):
            order = {"customer": n % CUSTOMERS, "amount": n % 97 + 0.5, "agent": AGENTS[n % 3]}
            print(json.dumps(order), file=file)
    with (folder / "customers.csv").open("w") as file:
        print("customer,country,email", file=file)
        for n in range(CUSTOMERS):
            print(f"{n},country {n % 20},user{n}@shop{n % 7}.example", file=file)
