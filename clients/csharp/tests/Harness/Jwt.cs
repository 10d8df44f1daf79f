using System.Security.Cryptography;
using System.Text;
using System.Text.Json;

namespace Cellmesh.Tests;

internal static class Jwt
{
    public const string Issuer = "tests";
    public const string Audience = "realm";
    public static readonly string Secret = RandomNumberGenerator.GetHexString(64);

    public static string For(string subject, int hoursLeft = 1, string? secret = null)
    {
        var claims = new { iss = Issuer, aud = Audience, sub = subject, exp = DateTimeOffset.UtcNow.AddHours(hoursLeft)
            .ToUnixTimeSeconds() };
        var signed = $"{Base64("""{"alg":"HS256","typ":"JWT"}"""u8.ToArray())}.{Base64(JsonSerializer.SerializeToUtf8Bytes(claims))}";
        return $"{signed}.{Base64(HMACSHA256.HashData(Encoding.UTF8.GetBytes(secret ?? Secret), Encoding.UTF8.GetBytes(signed)))}";
    }

    private static string Base64(byte[] bytes) => Convert.ToBase64String(bytes).TrimEnd('=').Replace('+', '-').Replace('/', '_');
}
