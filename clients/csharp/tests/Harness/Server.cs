using System.Collections.Concurrent;
using System.Diagnostics;
using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;

namespace Cellmesh.Tests;

/// <summary>A <c>cellmesh dev</c> on free ports, started when a test first needs it.</summary>
internal sealed class Server(string binary, params string[] options) : IDisposable
{
    private readonly DirectoryInfo folder = Directory.CreateTempSubdirectory("cellmesh-csharp-");
    private readonly ConcurrentQueue<string> lines = new();
    private Process? process;

    public bool HasTls { get; init; }
    public X509Certificate2 Certificate { get; } = SelfSigned();
    public string Log => string.Concat(lines.Select(line => line + "\n"));

    public static X509Certificate2 SelfSigned()
    {
        var request = new CertificateRequest("CN=localhost", ECDsa.Create(ECCurve.NamedCurves.nistP256), HashAlgorithmName.SHA256);
        return request.CreateSelfSigned(DateTimeOffset.UtcNow.AddDays(-1), DateTimeOffset.UtcNow.AddDays(1));
    }

    /// <param name="label">As the server prints it: websocket, tcp or admin.</param>
    public string Url(string label)
    {
        process ??= Start();
        string? url = null;
        Check.Eventually(() =>
        {
            Check.That(!process.HasExited, "the server runs");
            url = lines.Select(line => line.Split(' ', StringSplitOptions.RemoveEmptyEntries))
                .FirstOrDefault(words => words.Length == 2 && words[0] == label)?[1];
            return url is not null;
        });
        return url!;
    }

    public async Task<string> Ctl(params string[] command)
    {
        string[] arguments = ["ctl", "--admin", Url("admin"), "--token-file", PathOf("data/admin-token"), .. command];
        using var ctl = Process.Start(Command(arguments))!;
        var output = await Task.WhenAll(ctl.StandardOutput.ReadToEndAsync(), ctl.StandardError.ReadToEndAsync());
        await ctl.WaitForExitAsync();
        Check.Equal(0, ctl.ExitCode, $"ctl {command[0]}: {output[1]}");
        return output[0];
    }

    public void Dispose()
    {
        process?.Kill();
        process?.WaitForExit();
        process?.Dispose();
        folder.Delete(recursive: true);
    }

    private string PathOf(string name) => Path.Combine(folder.FullName, name);

    private ProcessStartInfo Command(string[] arguments) =>
        new(binary, arguments) { RedirectStandardOutput = true, RedirectStandardError = true, WorkingDirectory = folder.FullName };

    private Process Start()
    {
        string[] tls = HasTls ? ["--tls-cert", PathOf("cert.pem"), "--tls-key", PathOf("key.pem")] : [];
        File.WriteAllText(PathOf("cert.pem"), Certificate.ExportCertificatePem());
        File.WriteAllText(PathOf("key.pem"), Certificate.GetECDsaPrivateKey()!.ExportPkcs8PrivateKeyPem());
        var started = Process.Start(Command(["dev", "--port", "0", "--data", PathOf("data"), .. tls, .. options]))!;
        started.OutputDataReceived += (_, line) => lines.Enqueue(line.Data ?? "");
        started.ErrorDataReceived += (_, line) => lines.Enqueue(line.Data ?? "");
        started.BeginOutputReadLine();
        started.BeginErrorReadLine();
        return started;
    }
}
