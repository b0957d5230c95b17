"""Sign-ins on two replicas behind nginx, with refreshes that meet and replicas that are killed."""

from concurrent.futures import ThreadPoolExecutor

from replicas_client import Stateless, text
from replicas_cluster import Deployment, eventually, free_port
from signing_in.browser import REDIRECT, OAuthClient
from signing_in.github import TOKEN, USER, GitHub


def origin(process):
    return f"http://127.0.0.1:{process.port}"


class SignIn(Deployment):
    def setUp(self):
        super().setUp()
        self.github, port = GitHub(), free_port()
        self.addCleanup(self.github.server_close)
        self.addCleanup(self.github.shutdown)
        self.a, self.b = self.pair(binary="signed_in", **self.github.settings(f"http://127.0.0.1:{port}/mcp"))
        self.nginx = self.proxy(self.a, self.b, port)
        self.client = OAuthClient(origin(self.nginx))

    def assert_signed_in(self, tokens):
        self.assertIn("access_token", tokens)
        for replica in (self.a, self.b):
            self.assertIn("ada", text(Stateless(tokens["access_token"]).call(replica, "github_user").result()))

    def restart_both(self):
        for replica in (self.a, self.b):
            replica.stop()
            replica.start()

    def killed_in_refresh(self, tokens, hooks, path):
        """Kills a replica while the provider has its request, and refreshes again on the other."""
        self.github.access = None
        hooks[path] = self.a.stop
        with self.assertRaises(ConnectionError):
            self.client.refresh(tokens, origin(self.a))
        self.a.start()
        # A client is told to try again if the provider or the store is slow, as on a busy machine.
        for _ in range(3):
            answer = self.client.refresh(tokens, origin(self.b))
            if answer.get("error") != "temporarily_unavailable":
                break
        return answer

    def test_twenty_refreshes_at_once_reach_the_provider_once(self):
        tokens = self.client.sign_in()
        for has_expired, visits in [(False, [USER]), (True, [USER, TOKEN, USER])]:
            self.github.access = None if has_expired else self.github.access
            self.github.visits.clear()
            with ThreadPoolExecutor(20) as pool:
                answers = list(pool.map(self.client.refresh, [tokens] * 20))
            self.assertEqual(self.github.visits, visits)
            self.assertEqual(len({(each["access_token"], each["refresh_token"]) for each in answers}), 1)
            tokens = answers[0]
            self.assert_signed_in(tokens)
        served = (self.folder / "upstreams.log").read_text().split()[-20:]
        self.assertEqual(len(set(served)), 2)

    def test_a_sign_in_outlasts_the_death_of_both_replicas_after_each_step(self):
        request = (self.client.authorization_url(), None)
        while not request[0].startswith(REDIRECT):
            self.restart_both()
            request = self.client.browser.step(*request)
        self.restart_both()
        tokens = self.client.redeem(request[0])
        for _ in range(2):
            self.restart_both()
            self.assert_signed_in(tokens)
            tokens = self.client.refresh(tokens)

    def test_a_death_in_a_callback_harms_no_finished_sign_in(self):
        tokens = self.client.sign_in()
        browser = self.client.browser
        callback = browser.follow(self.client.authorization_url(), until=lambda url: "/oauth/callback?" in url)
        self.github.instead[TOKEN] = self.a.stop
        with self.assertRaises(ConnectionError):
            browser.load(callback.replace(origin(self.nginx), origin(self.a)))
        self.a.start()
        self.assert_signed_in(tokens)
        self.assertEqual(browser.load(callback).status, 400)
        self.assert_signed_in(self.client.sign_in())

    def test_a_death_in_a_refresh_loses_only_what_the_provider_has_rotated(self):
        tokens = self.killed_in_refresh(self.client.sign_in(), self.github.instead, TOKEN)
        self.assert_signed_in(tokens)

        # The second request for the user comes after the provider's new tokens are stored.
        def arm():
            self.github.instead[USER] = self.a.stop

        self.github.after[TOKEN] = arm
        tokens = self.killed_in_refresh(tokens, {}, None)
        self.assert_signed_in(tokens)

        self.assertEqual(self.killed_in_refresh(tokens, self.github.after, TOKEN)["error"], "invalid_grant")

    def test_a_store_that_is_away_signs_nobody_out(self):
        tokens = self.client.sign_in()
        self.store.stop()
        self.assertEqual(self.client.refresh(tokens)["error"], "temporarily_unavailable")
        self.assertEqual(Stateless(tokens["access_token"]).call(self.a, "whoami").status, 503)
        self.store.start()
        for replica in (self.a, self.b):
            eventually(lambda: self.client.browser.load(f"{origin(replica)}/ready").status == 200, "the store")
        self.assert_signed_in(self.client.refresh(tokens))
