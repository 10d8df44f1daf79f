namespace Cellmesh.Tests;

internal static class LoginTests
{
    public static IEnumerable<Test> All(Server plain, Server secure) =>
    [
        new("login: a guest comes back, and replaces itself", () => Guest(plain.Url("tcp"))),
        new("login: by a JWT", () => Identity(plain.Url("websocket"))),
        new("login: a guest links an identity", () => Link(plain.Url("tcp"))),
        new("login: wss:// checks the certificate", () => Tls(secure, "websocket", "wss")),
        new("login: tls:// checks the certificate", () => Tls(secure, "tcp", "tls")),
    ];

    private static string Failure(string url, Login login) => Check.Throws<ClosedException>(() => Game.LogIn(url, login)).Code;

    private static (EntityId Account, string? GuestToken) Visit(string url, Login login)
    {
        using var game = Game.LogIn(url, login);
        game.Client.LogOut();
        game.Until(() => game.End is not null);
        Check.Equal("closed", game.End!.Code);
        return (game.Client.Account!.Id, game.Client.GuestToken);
    }

    private static void Guest(string url)
    {
        using var first = Game.LogIn(url);
        Check.Equal(first.Client.Account!.Id, Visit(url, new Login { GuestToken = first.Client.GuestToken }).Account);
        first.Until(() => first.End is not null);
        Check.Equal("replaced", first.End!.Code);
    }

    private static void Identity(string url)
    {
        var ann = Visit(url, new Login { IdToken = Jwt.For("ann") });
        Check.Equal((ann.Account, null), Visit(url, new Login { IdToken = Jwt.For("ann") }));
        Check.That(ann.Account != Visit(url, new Login { IdToken = Jwt.For("bob") }).Account);
        Check.Equal("token_expired", Failure(url, new Login { IdToken = Jwt.For("ann", hoursLeft: -1) }));
        Check.Equal("bad_login", Failure(url, new Login { IdToken = Jwt.For("ann", secret: "another") }));
    }

    private static void Link(string url)
    {
        var (account, token) = Visit(url, new Login());
        Check.Equal(account, Visit(url, new Login { GuestToken = token, IdToken = Jwt.For("cy") }).Account);
        Check.Equal(account, Visit(url, new Login { IdToken = Jwt.For("cy") }).Account);
        Check.Equal("bad_login", Failure(url, new Login { GuestToken = token }));
        Check.Equal("already_linked",
            Failure(url, new Login { GuestToken = Visit(url, new Login()).GuestToken, IdToken = Jwt.For("cy") }));
    }

    private static void Tls(Server server, string transport, string scheme)
    {
        var url = server.Url(transport);
        Check.Equal(scheme, new Uri(url).Scheme);
        Check.Equal(32, Visit(url, new Login { TrustedCertificate = server.Certificate }).GuestToken?.Length);
        Check.Equal("unreachable", Failure(url, new Login()));
        Check.Equal("unreachable", Failure(url, new Login { TrustedCertificate = Server.SelfSigned() }));
    }
}
