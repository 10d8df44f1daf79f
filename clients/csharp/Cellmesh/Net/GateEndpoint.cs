#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using System.Net.Security;
    using System.Security.Cryptography.X509Certificates;
    using System.Threading;
    using System.Threading.Tasks;

    /// <summary>A gate's URL, and the certificate to trust there. It opens transports to that gate.</summary>
    internal sealed class GateEndpoint
    {
        private readonly byte[]? trusted;

        public GateEndpoint(string url, X509Certificate? trustedCertificate)
        {
            if (!Uri.TryCreate(url, UriKind.Absolute, out var parsed) || parsed.Scheme is not ("ws" or "wss" or "tcp" or "tls")
                || parsed.Port < 0)
            {
                throw new ArgumentException("A gate's URL is ws://HOST/ws, wss://HOST/ws, tcp://HOST:PORT or tls://HOST:PORT.",
                    nameof(url));
            }

            Url = parsed;
            trusted = trustedCertificate?.GetRawCertData();
        }

        public Uri Url { get; }

        /// <summary>Null if there is no certificate to trust, so that only the platform's own checks apply.</summary>
        public RemoteCertificateValidationCallback? CertificateCheck => trusted is null ? null : Trusts;

        /// <summary>How long to wait before starting one more attempt. A TLS handshake needs more round trips.</summary>
        private TimeSpan Stagger => TimeSpan.FromMilliseconds(Url.Scheme is "wss" or "tls" ? 500 : 250);

        /// <summary>
        /// Starts one attempt after another, takes the first that opens or fails, and closes the rest. A load balancer goes on
        /// sending connections to a gate whose node has vanished, and those hang. Earlier attempts are kept running, because
        /// on a slow link none would succeed within one stagger.
        /// </summary>
        public async Task<ITransport> Connect(CancellationToken cancel)
        {
            var attempts = new Dictionary<Task, ITransport>();
            try
            {
                while (true)
                {
                    cancel.ThrowIfCancellationRequested();
                    var transport = NewTransport();
                    attempts.Add(transport.Open(), transport);

                    var pause = Task.Delay(Stagger, cancel);
                    var first = await Task.WhenAny(attempts.Keys.Append(pause)).ConfigureAwait(false);
                    if (first == pause) continue;

                    await first.ConfigureAwait(false);
                    attempts.Remove(first, out var winner);
                    return winner;
                }
            }
            finally
            {
                foreach (var (opening, loser) in attempts) Abandon(opening, loser);
            }
        }

        private static void Abandon(Task opening, ITransport transport)
        {
            transport.Dispose();

            // Disposal fails the task. Its exception is observed here, because a game may log every unobserved one.
            _ = opening.ContinueWith(task => task.Exception, TaskScheduler.Default);
        }

        private ITransport NewTransport() => Url.Scheme is "ws" or "wss" ? new WebSocketTransport(this) : new TcpTransport(this);

        private bool Trusts(object sender, X509Certificate? shown, X509Chain? chain, SslPolicyErrors errors) =>
            errors == SslPolicyErrors.None || (shown is not null && shown.GetRawCertData().AsSpan().SequenceEqual(trusted));
    }
}
