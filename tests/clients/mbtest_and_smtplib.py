"""Has mbtest start the binary given as `mb` and drive it, and sends it mail with smtplib."""

import smtplib
import sys
from email.message import EmailMessage
from urllib.request import urlopen

from hamcrest import assert_that
from mbtest.imposters import Imposter, Predicate, Proxy, Response, Stub, smtp_imposter
from mbtest.matchers import email_sent, had_request
from mbtest.server import ExecutingMountebankServer

server = ExecutingMountebankServer(executable=sys.argv[1], port=9525)
try:
    wanted = Predicate(path="/stock") & Predicate(query={"id": "7"})
    shop = Imposter(Stub(wanted, [Response(body="three"), Response(body="two", wait=5)]), port=9548)
    relay = Imposter(Proxy(to="http://localhost:9548"), port=9549)
    mail = smtp_imposter()
    with server([shop, relay, mail]):
        assert [urlopen(f"{shop.url}/stock?id=7").read() for _ in range(3)] == [b"three", b"two", b"three"]
        assert [urlopen(f"{relay.url}/stock?id=7").read() for _ in range(2)] == [b"two", b"two"]
        assert_that(shop, had_request().with_path("/stock").and_method("GET").and_times(4))
        assert len(server.query_all_imposters()) == 3

        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = "shop@example.test", "you@example.test", "Grüße"
        message.set_content("Your order has left.")
        message.add_attachment(b"%PDF", maintype="application", subtype="pdf", filename="bill.pdf")
        with smtplib.SMTP("localhost", mail.port) as client:
            client.starttls()
            client.login("any", "login")
            client.send_message(message)
        assert_that(mail, email_sent().with_subject("Grüße").and_body_text("Your order has left."))
finally:
    server.close()
print("ok: mbtest and smtplib")
